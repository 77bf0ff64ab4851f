import { setTimeout as sleep } from "node:timers/promises";
import * as v from "valibot";
import {
  type ErrorDocument,
  ErrorShape,
  type ServiceDocument,
  ServiceShape,
  type StatusDocument,
  StatusShape,
} from "../core/api/documents.js";
import { fromUtf8, HEX_32_BYTES } from "../core/base/encoding.js";
import { InputError } from "../core/base/errors.js";
import { MAX_JSON_BYTES, readJson } from "../core/base/json.js";
import { isBundle } from "../core/bundle/format.js";
import { verifyBundle } from "../core/bundle/verify.js";
import type { Kind } from "../core/records/format.js";
import { formatOfFile, KINDS } from "../core/records/kinds.js";
import { type Download, download, Unreachable, withoutTrailingSlash } from "../net/download.js";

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
export function identify(input: string | Uint8Array): { kind: Kind; text: string; address: string } {
  const reading = readJson(input);
  if (isBundle(reading)) throw new InputError("wrong_kind", "This is a bundle, not a record.");
  const { facts, refusalToRead } = formatOfFile(reading).read(reading, {});
  if (!facts) throw refusalToRead();
  return facts;
}

const ENDINGS = ["expired", "refused"];
const MAX_POLL_SECONDS = 30;

export class ChirographClient {
  readonly #url: string;
  readonly #options: ClientOptions;

  constructor(url: string, options: ClientOptions = {}) {
    if (!/^https?:\/\//.test(url) || !URL.canParse(url))
      throw new InputError("bad_option", `${url} is not an http or https URL.`);
    this.#url = withoutTrailingSlash(url);
    this.#options = options;
  }

  async describe(): Promise<ServiceDocument> {
    return documentIn(await this.#call("/agreement"), ServiceShape);
  }

  /** Sends an agreement's or a receipt's canonical bytes. The status is `waiting_for_key` if it was parked. */
  async submit(record: string | Uint8Array): Promise<StatusDocument> {
    const { kind, text, address } = identify(record);
    try {
      return documentIn(await this.#call(`/${kind}`, text), StatusShape);
    } catch (error) {
      if (!(error instanceof ServiceError) || !isParked(error.document)) throw error;
      this.#options.onRetry?.(`${error.document.key_url}: ${error.message}`, 0);
      return this.status(address);
    }
  }

  async status(address: string): Promise<StatusDocument> {
    if (!HEX_32_BYTES.test(address.toLowerCase()))
      throw new InputError("bad_option", "An address is a SHA-256 in 64 hex digits.");
    for (const kind of KINDS) {
      try {
        return documentIn(await this.#call(`/${kind}/${address}`), StatusShape);
      } catch (error) {
        if (!(error instanceof ServiceError) || error.code !== "not_found") throw error;
      }
    }
    throw new ServiceError(404, {
      error: "not_found",
      why: `${this.#url} has no record with the address ${address}.`,
    });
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
    const { body } = await this.#call(
      `/${kind}/${address}.bundle.json`,
      record === undefined ? undefined : identify(record).text,
    );
    const report = await verifyBundle(body);
    const fault = Object.values(report.checks).find(({ result }) => result === "failed")?.why;
    if (!fault && report.canonical_sha256 === address.toLowerCase()) return fromUtf8(body);
    throw new ServiceError(200, {
      error: "bad_bundle",
      why: `The service sent a bad bundle. ${fault ?? "It is another record's."}`,
    });
  }

  async #call(path: string, body?: string): Promise<Download> {
    const { patienceSeconds = 120, onRetry, signal } = this.#options;
    const deadline = Date.now() + patienceSeconds * 1000;
    const request = {
      method: body === undefined ? "GET" : "POST",
      body,
      headers: { accept: "application/json", "content-type": "application/json" },
    };
    for (;;) {
      signal?.throwIfAborted();
      const reply = await download(this.#url + path, {
        ...request,
        limit: MAX_JSON_BYTES,
        seconds: 30,
        signal,
      });
      if (reply.status < 300) return reply;
      const document = errorIn(reply);
      const seconds = secondsToWait(reply.headers["retry-after"]);
      if (seconds === undefined || isParked(document) || Date.now() + seconds * 1000 > deadline)
        throw new ServiceError(reply.status, document);
      onRetry?.(document.why, seconds);
      await sleep(seconds * 1000, undefined, { signal });
    }
  }
}

const isParked = ({ status }: ErrorDocument) => status === "waiting_for_key";

function secondsToWait(retryAfter: string | undefined): number | undefined {
  const seconds = /^\d+$/.test(retryAfter ?? "")
    ? Number(retryAfter)
    : (Date.parse(retryAfter ?? "") - Date.now()) / 1000;
  return Number.isNaN(seconds) ? undefined : Math.max(seconds, 0.1);
}

/** The parsed answer itself, so that members unknown to this release are kept. */
function parsed<S extends v.GenericSchema>({ body }: Download, shape: S): v.InferInput<S> | undefined {
  try {
    const document: unknown = JSON.parse(fromUtf8(body));
    return v.is(shape, document) ? document : undefined;
  } catch {
    return undefined;
  }
}

function documentIn<S extends v.GenericSchema>(reply: Download, shape: S): v.InferInput<S> {
  const document = parsed(reply, shape);
  if (!document)
    throw new ServiceError(reply.status, {
      error: "bad_answer",
      why: "The answer is not a Chirograph service's.",
    });
  return document;
}

const errorIn = (reply: Download): ErrorDocument =>
  parsed(reply, ErrorShape) ?? {
    error: "bad_answer",
    why: `The server answered ${reply.status}, and not as a Chirograph service does.`,
  };
