// The service with no transport. Every way in is a thin layer over this, so its limits and rules exist once.
import type { Logger } from "pino";
import * as v from "valibot";
import {
  EnvelopeShape,
  type PinnedFileDocument,
  type StatusDocument,
  type SubscriptionDocument,
  SubscriptionRequestShape,
} from "../../core/api/documents.js";
import type { Answer, Recorder } from "../../core/api/recorder.js";
import { HEX_32_BYTES, toUtf8 } from "../../core/base/encoding.js";
import { type JsonReading, readJson } from "../../core/base/json.js";
import { writeBundle } from "../../core/bundle/format.js";
import type { Kind } from "../../core/records/format.js";
import { formatOfFile, recognisedFormat } from "../../core/records/kinds.js";
import type { Metrics } from "../http/metrics.js";
import { PINNED } from "../store/pins.js";
import { attach, subscribe, type Target } from "./additions.js";
import type { Admission } from "./admission.js";
import { BUNDLE_WAIT, type BundleWait } from "./bundle-wait.js";
import type { Caller, Client, Clients, Purpose } from "./clients.js";
import { badRequest, Failure, failureOf, notFound } from "./failure.js";
import { REQUEST_OVERHEAD_BYTES, readForFiling } from "./intake.js";
import { BODY, tooLarge } from "./limits.js";
import type { Reader } from "./reader.js";
import { readStored, type Site } from "./status.js";
import type { Submissions } from "./submissions.js";

/** A function is called only once the caller is admitted, so that a refused caller's body is never held. */
export type Body = string | Uint8Array | ((limit: number) => Promise<Uint8Array>);

type SubmitOptions = { kind?: Kind; waitSeconds?: number };
type BundleOptions = { kind?: Kind; record?: Body; pinned?: boolean };
type AddOptions = { kind?: Kind; holderProof?: string };

/** What the recorders of all callers share. */
export interface Shared {
  site: Site;
  recorderDomain: string;
  clients: Clients;
  reads: Admission;
  recordsInHand: Admission;
  additionsInHand: Admission;
  bundleWait: BundleWait;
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

  async submit(body: Body, { kind, waitSeconds }: SubmitOptions = {}): Promise<Answer<StatusDocument>> {
    const { metrics, submissions, bundleWait, recorderDomain } = this.shared;
    const stopTimer = metrics.latency.startTimer();
    const answer = await this.#withRecord(body, { isFiling: true }, async (reading, client, bytes) => {
      kind ??= formatOfFile(reading).kind;
      const value = await submissions.submit(
        readForFiling(kind, reading, recorderDomain),
        kind,
        client,
        bytes,
      );
      return { status: value.dedup ? 200 : 201, value };
    });
    metrics.outcomes.inc({ kind: kind ?? "unknown", outcome: outcomeOf(answer) });
    const secondsTaken = stopTimer();
    if (answer.error || !waitSeconds) return answer;
    try {
      const secondsLeft = Math.max(0, Math.min(waitSeconds, BUNDLE_WAIT.seconds) - secondsTaken);
      return { status: answer.status, value: await bundleWait.withBundle(answer.value, secondsLeft) };
    } catch (error) {
      // The record is filed all the same, so the error is only logged.
      this.#failed(error);
      return answer;
    }
  }

  status(address: string, { kind }: { kind?: Kind } = {}): Promise<Answer<StatusDocument>> {
    return this.#read(() => this.shared.reader.status({ address: addressIn(address), kind }));
  }

  bundle(address: string, { kind, record, pinned }: BundleOptions = {}): Promise<Answer<string>> {
    const text = async (isHolder: boolean) =>
      writeBundle(
        await this.shared.reader.bundle({ address: addressIn(address), kind, isHolder }, { pinned }),
      );
    if (record === undefined) return this.#read(() => text(false));
    return this.#withRecord(record, { isFiling: false }, async (reading) => {
      if (readForFiling(kind ?? formatOfFile(reading).kind, reading).facts?.address !== addressIn(address))
        throw new Failure(403, "private", "The record that was sent is not the one with this address.");
      return { status: 200, value: await text(true) };
    });
  }

  /** Keeps a file that the record pins. */
  attach(
    address: string,
    sha256: string,
    body: Body,
    options: AddOptions,
  ): Promise<Answer<PinnedFileDocument>> {
    return this.#withBody(
      body,
      { limit: PINNED.fileBytes, inHand: this.shared.additionsInHand },
      async (content) =>
        attach(this.shared.site, await this.#target(address, options), {
          sha256: sha256.toLowerCase(),
          content,
        }),
    );
  }

  subscribe(address: string, body: Body, options: AddOptions): Promise<Answer<SubscriptionDocument>> {
    return this.#withBody(body, { limit: BODY.bytes, inHand: this.shared.additionsInHand }, async (bytes) => {
      const target = await this.#target(address, options);
      const { value } = readJson(bytes);
      if (!v.is(SubscriptionRequestShape, value))
        throw badRequest('The body must be JSON such as {"url": "https://shop.example/hook"}.');
      return subscribe(this.shared.site, target, value.url);
    });
  }

  /** Counts one call against the caller's rate limit, for a way in that counts its calls itself. */
  countCall(): Promise<Answer<unknown> | undefined> {
    return this.shared.clients.admit(this.caller, { isFiling: false }).then(() => undefined, this.#failed);
  }

  /** For calls that `countCall` has admitted. */
  withoutRateLimit(): ServiceRecorder {
    return new ServiceRecorder(this.shared, { ...this.caller, isCounted: true });
  }

  async #target(address: string, { kind, holderProof }: AddOptions): Promise<Target> {
    const filing = await this.shared.reader.filed({ address: addressIn(address), kind });
    return { facts: readStored(filing).facts, holderProof };
  }

  #read<T>(work: () => Promise<T>): Promise<Answer<T>> {
    return this.shared.reads.admit(1, work).then((value) => ({ status: 200, value }), this.#failed);
  }

  #withRecord<T>(
    body: Body,
    { isFiling }: Purpose,
    work: (reading: JsonReading, client: Client, bytes: number) => Promise<Answer<T>>,
  ) {
    return this.#withBody(
      body,
      { limit: BODY.bytes, inHand: this.shared.recordsInHand, isFiling },
      (bytes, client) => work(outOfEnvelope(readJson(bytes)), client, bytes.length),
    );
  }

  async #withBody<T>(
    body: Body,
    { limit, inHand, isFiling = false }: { limit: number; inHand: Admission; isFiling?: boolean },
    work: (bytes: Uint8Array, client: Client) => Promise<Answer<T>>,
  ): Promise<Answer<T>> {
    try {
      const client = await this.shared.clients.admit(this.caller, { isFiling });
      const bytes =
        typeof body === "function" ? await body(limit) : typeof body === "string" ? toUtf8(body) : body;
      if (bytes.length > limit) throw tooLarge(limit);
      return await inHand.admit(bytes.length + REQUEST_OVERHEAD_BYTES, () => work(bytes, client));
    } catch (error) {
      return this.#failed(error);
    }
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
