// A service over HTTP. Each call is one attempt, and whatever the service answers is a value. `withRetries` makes that a result or an error.

import * as v from "valibot";
import {
  type BulkLine,
  BulkLineShape,
  type ErrorDocument,
  ErrorShape,
  type FeedPage,
  FeedPageShape,
  type KeyList,
  KeyListShape,
  type Listing,
  ListingShape,
  type PinnedFileDocument,
  PinnedFileShape,
  type ServiceDocument,
  ServiceShape,
  type StatusDocument,
  StatusShape,
  type SubscriptionDocument,
  SubscriptionShape,
} from "../core/api/documents.js";
import type { Answer, FiledRecord, Recorder } from "../core/api/recorder.js";
import type { Signer } from "../core/base/ed25519.js";
import { fromUtf8, HEX_32_BYTES } from "../core/base/encoding.js";
import { ChirographError, InputError } from "../core/base/errors.js";
import { MAX_JSON_BYTES, readJson } from "../core/base/json.js";
import { sha256Hex } from "../core/base/platform.js";
import { type SignedWalk, SignedWalkShape } from "../core/conduct/walk.js";
import { defaultKeyUrl } from "../core/records/agreement/key-set.js";
import type { Kind } from "../core/records/format.js";
import { formatOf, formatOfFile, KINDS } from "../core/records/kinds.js";
import { type Download, download, type RequestOptions } from "../net/request.js";
import { type RetryOptions, retryAfterOf, retrying } from "../net/retry.js";
import { signGet } from "../net/signed-requests.js";
import { requireEndpoint, withoutTrailingSlash } from "../net/urls.js";

const NDJSON = "application/x-ndjson";
/** Each refused line of a bulk request comes with its whole report, and a feed's entry can hold pinned files. */
const MAX_LARGE_ANSWER_BYTES = 32 * 1024 * 1024;

const ADDRESSED_KINDS = KINDS.filter((kind) => formatOf(kind).readBy !== "feed");

type OptionsOf<Call extends keyof Recorder> = Parameters<Recorder[Call]>[1];

/** A party that reads its feed. Its domain must serve the signer's key at `keyUrl`, by default the usual one. */
export interface FeedReader {
  domain: string;
  signer: Signer;
  keyUrl?: string;
}

export interface FeedOptions {
  /** From the last page that was read. Without it, the feed starts at the beginning. */
  cursor?: string;
  /** Adds each entry's bundle, with its pinned files. */
  bundles?: boolean;
}

const isOnThisMachine = (url: string) => /^(localhost|127(\.\d+){3}|\[::1\])$/.test(new URL(url).hostname);

const asHolder = ({ identity }: FiledRecord) => (identity ? { "chirograph-holder": identity } : undefined);

/** Its calls throw only Unreachable, or the reason of an aborted signal. */
export class HttpRecorder implements Recorder {
  /** Without any password. */
  readonly url: string;
  readonly #login: string | undefined;
  readonly #token: string | undefined;
  readonly #signal: AbortSignal | undefined;
  /** What signed requests name as the service, and how far its clock is ahead of ours. */
  #audience: { url: string; clockOffsetMs: number };

  constructor(
    url: string,
    { signal, token = process.env.CHIROGRAPH_TOKEN }: { signal?: AbortSignal; token?: string } = {},
  ) {
    const endpoint = requireEndpoint(url);
    this.url = withoutTrailingSlash(endpoint.url.origin + endpoint.url.pathname);
    this.#audience = { url: this.url, clockOffsetMs: 0 };
    this.#login = endpoint.authorization;
    this.#token = token?.trim() || undefined;
    this.#signal = signal;
    if (/[^\x21-\x7e]/.test(this.#token ?? ""))
      throw new InputError("bad_option", "The token holds a space or a character that no token has.");
  }

  async describe(): Promise<Answer<ServiceDocument>> {
    return this.#call(ServiceShape, `/${KINDS[0]}`);
  }

  async submit(
    record: string | Uint8Array,
    options: OptionsOf<"submit"> = {},
  ): Promise<Answer<StatusDocument>> {
    const { kind = formatOfFile(readJson(record)).kind, waitSeconds } = options;
    const headers = waitSeconds ? { prefer: `wait=${Math.ceil(waitSeconds)}` } : undefined;
    return this.#call(StatusShape, `/${kind}`, { method: "POST", body: record, headers });
  }

  async submitMany(kind: Kind, texts: readonly string[]): Promise<Answer<BulkLine[]>> {
    const headers = { accept: NDJSON, "content-type": NDJSON };
    const reply = await this.#send(`/${kind}s`, {
      method: "POST",
      body: `${texts.join("\n")}\n`,
      headers,
      limit: MAX_LARGE_ANSWER_BYTES,
    });
    const lines = Buffer.from(reply.body).toString().trimEnd().split("\n");
    const value = lines.flatMap((line) => parsed(Buffer.from(line), BulkLineShape) ?? []);
    const isWhole = reply.status === 200 && lines.length === texts.length && value.length === texts.length;
    return isWhole ? { status: 200, value } : failureIn(reply);
  }

  status(address: string, { kind }: OptionsOf<"status"> = {}): Promise<Answer<StatusDocument>> {
    return this.#find(address, kind, (path) => this.#call(StatusShape, path));
  }

  bundle(address: string, { kind, record, pinned }: OptionsOf<"bundle"> = {}): Promise<Answer<string>> {
    const shownKind = record === undefined ? undefined : formatOfFile(readJson(record)).kind;
    return this.#find<string>(address, kind ?? shownKind, async (path) => {
      const request = record === undefined ? {} : { method: "POST", body: record };
      const reply = await this.#send(`${path}.bundle.json${pinned ? "?pinned=1" : ""}`, request);
      return reply.status === 200
        ? { status: 200, value: Buffer.from(reply.body).toString() }
        : failureIn(reply);
    });
  }

  /** Every key that the log has had, on the service's own word. */
  async logKeys(): Promise<Answer<KeyList>> {
    return this.#call(KeyListShape, "/log/keys");
  }

  async list(domain = "", cursor?: string): Promise<Answer<Listing>> {
    const query = new URLSearchParams({ domain, ...(cursor && { cursor }) });
    return this.#call(ListingShape, `/agreements?${query}`);
  }

  /** One page of a party's filings. */
  async feed(
    { domain, signer, keyUrl = defaultKeyUrl(domain) }: FeedReader,
    { cursor, bundles }: FeedOptions = {},
  ): Promise<Answer<FeedPage>> {
    const query = new URLSearchParams({ ...(cursor && { cursor }), ...(bundles && { bundles: "1" }) });
    const path = `/party/${encodeURIComponent(domain)}/filings${query.size > 0 ? `?${query}` : ""}`;
    const ask = async () => {
      const { url, clockOffsetMs } = this.#audience;
      const headers = await signGet(url + path, { signer, keyUrl }, Date.now() + clockOffsetMs);
      return this.#call(FeedPageShape, path, { headers, limit: MAX_LARGE_ANSWER_BYTES });
    };
    const answer = await ask();
    const { service_url: ownName, service_time: time } = answer.error ?? {};
    if (!ownName || !time) return answer;
    // A distant service could name another one, and read the party's feed there with the signature. One on this
    // machine is believed, since a tunnel or a container's port hides its public URL.
    const url = isOnThisMachine(this.url) ? ownName : this.url;
    this.#audience = { url, clockOffsetMs: Date.parse(time) - Date.now() };
    return ask();
  }

  async conduct(domain: string, sha256?: string): Promise<Answer<SignedWalk>> {
    const path = [domain, sha256 ?? []].flat().map(encodeURIComponent).join("/");
    return this.#call(SignedWalkShape, `/conduct/${path}`);
  }

  async attach(record: FiledRecord, file: Uint8Array): Promise<Answer<PinnedFileDocument>> {
    const headers = { ...asHolder(record), "content-type": "application/octet-stream" };
    const path = `/${record.kind}/${record.address}/pinned/${sha256Hex(file)}`;
    return this.#call(PinnedFileShape, path, { method: "PUT", body: file, headers });
  }

  async subscribe(record: FiledRecord, url: string): Promise<Answer<SubscriptionDocument>> {
    const request = { method: "POST", body: JSON.stringify({ url }), headers: asHolder(record) };
    return this.#call(SubscriptionShape, `/${record.kind}/${record.address}/subscriptions`, request);
  }

  /** An address does not tell its record's kind, so without one each kind's route is tried. A statement has none. */
  async #find<T>(
    address: string,
    kind: Kind | undefined,
    ask: (path: string) => Promise<Answer<T>>,
  ): Promise<Answer<T>> {
    for (const each of HEX_32_BYTES.test(address.toLowerCase()) ? (kind ? [kind] : ADDRESSED_KINDS) : []) {
      const answer = await ask(`/${each}/${address}`);
      if (answer.error?.error !== "not_found") return answer;
    }
    return {
      status: 404,
      error: { error: "not_found", why: `${this.url} has no record with the address ${address}.` },
    };
  }

  async #call<S extends v.GenericSchema>(
    shape: S,
    path: string,
    request?: Partial<RequestOptions>,
  ): Promise<Answer<v.InferInput<S>>> {
    const reply = await this.#send(path, request);
    const value = reply.status < 300 ? parsed(reply.body, shape) : undefined;
    return value ? { status: reply.status, value } : failureIn(reply);
  }

  #send(path: string, request: Partial<RequestOptions> = {}): Promise<Download> {
    // Reading is open, so the token goes only with what is sent.
    const authorization = request.method && this.#token ? `Bearer ${this.#token}` : this.#login;
    const headers = {
      accept: "application/json",
      "content-type": "application/json",
      ...(authorization && { authorization }),
      ...request.headers,
    };
    const limits = { limit: MAX_JSON_BYTES, seconds: 30, signal: this.#signal };
    return download(this.url + path, { ...limits, ...request, headers });
  }
}

/** The parsed JSON itself, so that members unknown to this release are kept. */
function parsed<S extends v.GenericSchema>(json: Uint8Array, shape: S): v.InferInput<S> | undefined {
  try {
    const document: unknown = JSON.parse(fromUtf8(json));
    return v.is(shape, document) ? document : undefined;
  } catch {
    return undefined;
  }
}

function failureIn({ status, headers, body }: Download): Answer<never> {
  const why = `The server answered ${status}, and not as a Chirograph service does.`;
  const error = parsed(body, ErrorShape) ?? { error: "bad_answer", why };
  return { status, error, retryAfterSeconds: retryAfterOf(headers) };
}

/** The service answered, but not with what was asked for. Its `code` is the `error` member of the answer. */
export class ServiceError extends ChirographError {
  override name = "ServiceError";

  constructor(
    readonly status: number,
    readonly document: ErrorDocument,
    /** How long the service asked us to wait, if it did. */
    readonly retryAfterSeconds?: number,
  ) {
    super(document.error, document.why);
  }
}

export const isParked = ({ status }: { status?: string | null }): boolean => status === "waiting_for_key";

/** Honours Retry-After for as long as the caller has patience, and turns any other failure into a ServiceError. */
export const withRetries = <T>(call: () => Promise<Answer<T>>, options: RetryOptions): Promise<T> =>
  retrying(async () => {
    const answer = await call();
    if (!answer.error) return answer.value;
    // The service tries a parked record again by itself.
    const retryAfterSeconds = isParked(answer.error) ? undefined : answer.retryAfterSeconds;
    throw new ServiceError(answer.status, answer.error, retryAfterSeconds);
  }, options);
