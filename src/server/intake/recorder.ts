// The service with no transport. Every way in is a thin layer over this, so its limits and rules exist once.
import type { Logger } from "pino";
import * as v from "valibot";
import { EnvelopeShape, type StatusDocument } from "../../core/api/documents.js";
import type { Answer, Recorder } from "../../core/api/recorder.js";
import { HEX_32_BYTES, toUtf8 } from "../../core/base/encoding.js";
import { type JsonReading, readJson } from "../../core/base/json.js";
import { writeBundle } from "../../core/bundle/format.js";
import type { Kind } from "../../core/records/format.js";
import { formatOfFile, recognisedFormat } from "../../core/records/kinds.js";
import type { Metrics } from "../http/metrics.js";
import type { Admission } from "./admission.js";
import type { Caller, Clients } from "./clients.js";
import { badRequest, Failure, failureOf, notFound } from "./failure.js";
import { REQUEST_OVERHEAD_BYTES, readForFiling } from "./intake.js";
import { BODY, tooLarge } from "./limits.js";
import type { Reader } from "./reader.js";
import type { Submissions } from "./submissions.js";

/** A function is called only once the caller is admitted, so that a refused caller's body is never held. */
export type Body = string | Uint8Array | (() => Promise<Uint8Array>);

/** What the recorders of all callers share. */
export interface Shared {
  recorderDomain: string;
  clients: Clients;
  reads: Admission;
  bodiesInHand: Admission;
  reader: Reader;
  submissions: Submissions;
  metrics: Metrics;
  logger: Logger;
}

export class ServiceRecorder implements Recorder {
  constructor(
    private readonly shared: Shared,
    private readonly caller: Caller,
  ) {}

  async submit(body: Body, { kind }: { kind?: Kind } = {}): Promise<Answer<StatusDocument>> {
    const { metrics, submissions, recorderDomain } = this.shared;
    const stopTimer = metrics.latency.startTimer();
    const answer = await this.#withBody(body, async (reading, client, bytes) => {
      kind ??= formatOfFile(reading).kind;
      const value = await submissions.submit(
        readForFiling(kind, reading, recorderDomain),
        kind,
        client,
        bytes,
      );
      return { status: value.dedup ? 200 : 201, value };
    }).catch(this.#failed);
    metrics.outcomes.inc({ kind: kind ?? "unknown", outcome: outcomeOf(answer) });
    stopTimer();
    return answer;
  }

  status(address: string, { kind }: { kind?: Kind } = {}): Promise<Answer<StatusDocument>> {
    return this.#read(() => this.shared.reader.status({ address: addressIn(address), kind }));
  }

  bundle(address: string, { kind, record }: { kind?: Kind; record?: Body } = {}): Promise<Answer<string>> {
    const text = async (isHolder: boolean) =>
      writeBundle(await this.shared.reader.bundle({ address: addressIn(address), kind, isHolder }));
    if (record === undefined) return this.#read(() => text(false));
    return this.#withBody(record, async (reading) => {
      if (readForFiling(kind ?? formatOfFile(reading).kind, reading).facts?.address !== addressIn(address))
        throw new Failure(403, "private", "The record that was sent is not the one with this address.");
      return { status: 200, value: await text(true) };
    }).catch(this.#failed);
  }

  #read<T>(work: () => Promise<T>): Promise<Answer<T>> {
    return this.shared.reads.admit(1, work).then((value) => ({ status: 200, value }), this.#failed);
  }

  async #withBody<T>(body: Body, work: (reading: JsonReading, client: string, bytes: number) => Promise<T>) {
    const client = await this.shared.clients.admit(this.caller);
    const bytes = typeof body === "function" ? await body() : typeof body === "string" ? toUtf8(body) : body;
    if (bytes.length > BODY.bytes) throw tooLarge(BODY.bytes);
    return this.shared.bodiesInHand.admit(bytes.length + REQUEST_OVERHEAD_BYTES, () =>
      work(outOfEnvelope(readJson(bytes)), client, bytes.length),
    );
  }

  readonly #failed = (error: unknown) => failureOf(error, this.shared.logger);
}

export function addressIn(text: string): string {
  if (!HEX_32_BYTES.test(text.toLowerCase())) throw notFound("An address is a SHA-256 in 64 hex digits.");
  return text.toLowerCase();
}

function outOfEnvelope(reading: JsonReading): JsonReading {
  const { value } = reading;
  if (!value || !("record_canonical" in value) || recognisedFormat(reading)) return reading;
  if (!v.is(EnvelopeShape, value)) throw badRequest("record_canonical must be a string: the record's text.");
  return readJson(value.record_canonical);
}

function outcomeOf({ status, error }: Answer<StatusDocument>): string {
  if (!error) return status === 201 ? "filed" : "dedup";
  if (error.error !== "key_url_unreachable") return error.error;
  return error.status ? "parked" : "parking_full";
}
