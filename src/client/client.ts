import { setTimeout as sleep } from "node:timers/promises";
import type { ErrorDocument, ServiceDocument, StatusDocument } from "../core/api/documents.js";
import type { Answer } from "../core/api/recorder.js";
import { HEX_32_BYTES } from "../core/base/encoding.js";
import { InputError } from "../core/base/errors.js";
import { readJson } from "../core/base/json.js";
import { isBundle } from "../core/bundle/format.js";
import { verifyBundle } from "../core/bundle/verify.js";
import type { RecordFacts } from "../core/records/format.js";
import { formatOfFile } from "../core/records/kinds.js";
import { Unreachable } from "../net/unreachable.js";
import { HttpRecorder } from "./http-recorder.js";

/** The service answered, but not with what was asked for. */
export class ServiceError extends Error {
  override name = "ServiceError";
  /** The `error` member of the answer. */
  readonly code: string;

  constructor(
    readonly status: number,
    readonly document: ErrorDocument,
  ) {
    super(document.why);
    this.code = document.error;
  }
}

export interface ClientOptions {
  /** How long one call goes on honouring Retry-After. 120 by default. */
  patienceSeconds?: number;
  onRetry?: (why: string, seconds: number) => void;
  signal?: AbortSignal;
}

export interface WaitOptions {
  /** `stamped`, the default, takes seconds and gives a pending proof. `anchored` takes hours. */
  until?: "stamped" | "anchored";
  onStatus?: (status: StatusDocument) => void;
}

/** A record's kind, canonical text and address, however its file is laid out. */
export function identify(input: string | Uint8Array): RecordFacts {
  const reading = readJson(input);
  if (isBundle(reading)) throw new InputError("wrong_kind", "This is a bundle, not a record.");
  const { facts, refusalToRead } = formatOfFile(reading).read(reading, {});
  if (!facts) throw refusalToRead();
  return facts;
}

const ENDINGS = ["expired", "refused"];
const MAX_POLL_SECONDS = 30;

export class ChirographClient {
  readonly #service: HttpRecorder;
  readonly #options: ClientOptions;

  constructor(url: string, options: ClientOptions = {}) {
    this.#service = new HttpRecorder(url, options);
    this.#options = options;
  }

  describe(): Promise<ServiceDocument> {
    return this.#withRetries(() => this.#service.describe());
  }

  /** Sends an agreement's or a receipt's canonical bytes. The status is `waiting_for_key` if it was parked. */
  async submit(record: string | Uint8Array): Promise<StatusDocument> {
    const { kind, text, address } = identify(record);
    try {
      return await this.#withRetries(() => this.#service.submit(text, { kind }));
    } catch (error) {
      if (!(error instanceof ServiceError) || !isParked(error.document)) throw error;
      this.#options.onRetry?.(`${error.document.key_url}: ${error.message}`, 0);
      return this.status(address);
    }
  }

  async status(address: string): Promise<StatusDocument> {
    if (!HEX_32_BYTES.test(address.toLowerCase()))
      throw new InputError("bad_option", "An address is a SHA-256 in 64 hex digits.");
    return this.#withRetries(() => this.#service.status(address));
  }

  /** Follows a duplicate to its first filing, and throws if a parked record ends unfiled. */
  async waitForProof(
    address: string,
    { until = "stamped", onStatus }: WaitOptions = {},
  ): Promise<StatusDocument> {
    let followed = address;
    for (let seconds = 0.2; ; seconds = Math.min(seconds * 1.2, MAX_POLL_SECONDS)) {
      const status = await this.status(followed).catch((error) => {
        // A restart in the middle of a wait of hours is no reason to give up.
        if (!(error instanceof Unreachable) || seconds === 0.2) throw error;
        this.#options.onRetry?.(error.message, seconds);
      });
      if (status) {
        onStatus?.(status);
        if (status.bitcoin || (until === "stamped" && status.calendars?.length)) return status;
        if (ENDINGS.includes(status.status))
          throw new ServiceError(200, {
            error: status.status,
            why: `The record was not filed: ${status.status} (${status.codes?.join(", ")}).`,
          });
        followed = status.duplicate_of ?? followed;
      }
      await sleep(seconds * 1000, undefined, { signal: this.#options.signal });
    }
  }

  /**
   * A bundle's text, once it is seen to be this record's and to fail no check. That shows a sound download;
   * only `verifyBundle` with inputs of your own shows more. A private record needs `record`.
   */
  async fetchBundle(address: string, record?: string | Uint8Array): Promise<string> {
    const { kind } = await this.status(address);
    const shown = record === undefined ? undefined : identify(record).text;
    const text = await this.#withRetries(() => this.#service.bundle(address, { kind, record: shown }));
    const report = await verifyBundle(text);
    const fault = Object.values(report.checks).find(({ result }) => result === "failed")?.why;
    if (!fault && report.canonical_sha256 === address.toLowerCase()) return text;
    throw new ServiceError(200, {
      error: "bad_bundle",
      why: `The service sent a bad bundle. ${fault ?? "It is another record's."}`,
    });
  }

  /** Honours Retry-After for as long as the caller has patience, and turns any other failure into an exception. */
  async #withRetries<T>(call: () => Promise<Answer<T>>): Promise<T> {
    const { patienceSeconds = 120, onRetry, signal } = this.#options;
    const deadline = Date.now() + patienceSeconds * 1000;
    for (;;) {
      const answer = await call();
      if (!answer.error) return answer.value;
      const { status, error, retryAfterSeconds: seconds } = answer;
      if (seconds === undefined || isParked(error) || Date.now() + seconds * 1000 > deadline)
        throw new ServiceError(status, error);
      onRetry?.(error.why, seconds);
      await sleep(seconds * 1000, undefined, { signal });
    }
  }
}

const isParked = ({ status }: ErrorDocument) => status === "waiting_for_key";
