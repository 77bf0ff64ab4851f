// A service over HTTP. Each call is one attempt, and whatever the service answers is a value.
import * as v from "valibot";
import {
  ErrorShape,
  type ServiceDocument,
  ServiceShape,
  type StatusDocument,
  StatusShape,
} from "../core/api/documents.js";
import type { Answer, Recorder } from "../core/api/recorder.js";
import { fromUtf8, HEX_32_BYTES } from "../core/base/encoding.js";
import { MAX_JSON_BYTES, readJson } from "../core/base/json.js";
import type { Kind } from "../core/records/format.js";
import { formatOfFile, KINDS } from "../core/records/kinds.js";
import { download } from "../net/download.js";
import type { Download, RequestOptions } from "../net/request.js";
import { requireEndpoint, withoutTrailingSlash } from "../net/urls.js";

type OptionsOf<Call extends keyof Recorder> = Parameters<Recorder[Call]>[1];

/** Its calls throw only Unreachable, or the reason of an aborted signal. */
export class HttpRecorder implements Recorder {
  /** Without any password. */
  readonly url: string;
  readonly #login: string | undefined;

  constructor(
    url: string,
    private readonly options: { signal?: AbortSignal } = {},
  ) {
    const endpoint = requireEndpoint(url);
    this.url = withoutTrailingSlash(endpoint.url.origin + endpoint.url.pathname);
    this.#login = endpoint.authorization;
  }

  async describe(): Promise<Answer<ServiceDocument>> {
    return answerIn(await this.#send(`/${KINDS[0]}`), ServiceShape);
  }

  async submit(
    record: string | Uint8Array,
    options: OptionsOf<"submit"> = {},
  ): Promise<Answer<StatusDocument>> {
    const { kind = formatOfFile(readJson(record)).kind, waitSeconds } = options;
    const headers = waitSeconds ? { prefer: `wait=${Math.ceil(waitSeconds)}` } : undefined;
    return answerIn(await this.#send(`/${kind}`, { method: "POST", body: record, headers }), StatusShape);
  }

  status(address: string, { kind }: OptionsOf<"status"> = {}): Promise<Answer<StatusDocument>> {
    return this.#find(address, kind, async (path) => answerIn(await this.#send(path), StatusShape));
  }

  bundle(address: string, { kind, record, pinned }: OptionsOf<"bundle"> = {}): Promise<Answer<string>> {
    return this.#find<string>(address, kind, async (path) => {
      const request = record === undefined ? {} : { method: "POST", body: record };
      const reply = await this.#send(`${path}.bundle.json${pinned ? "?pinned=1" : ""}`, request);
      return reply.status === 200
        ? { status: 200, value: Buffer.from(reply.body).toString() }
        : failureIn(reply);
    });
  }

  /** An address does not tell its record's kind, so without one each kind's route is tried. */
  async #find<T>(
    address: string,
    kind: Kind | undefined,
    ask: (path: string) => Promise<Answer<T>>,
  ): Promise<Answer<T>> {
    for (const each of HEX_32_BYTES.test(address.toLowerCase()) ? (kind ? [kind] : KINDS) : []) {
      const answer = await ask(`/${each}/${address}`);
      if (answer.error?.error !== "not_found") return answer;
    }
    return {
      status: 404,
      error: { error: "not_found", why: `${this.url} has no record with the address ${address}.` },
    };
  }

  #send(path: string, request: Pick<RequestOptions, "method" | "body" | "headers"> = {}): Promise<Download> {
    const authorization = this.#login;
    const headers = {
      accept: "application/json",
      "content-type": "application/json",
      ...(authorization && { authorization }),
      ...request.headers,
    };
    return download(this.url + path, {
      ...request,
      headers,
      limit: MAX_JSON_BYTES,
      seconds: 30,
      signal: this.options.signal,
    });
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

function answerIn<S extends v.GenericSchema>(reply: Download, shape: S): Answer<v.InferInput<S>> {
  const value = reply.status < 300 ? parsed(reply.body, shape) : undefined;
  return value ? { status: reply.status, value } : failureIn(reply);
}

function failureIn({ status, headers, body }: Download): Answer<never> {
  const why = `The server answered ${status}, and not as a Chirograph service does.`;
  const error = parsed(body, ErrorShape) ?? { error: "bad_answer", why };
  const retryAfter = headers["retry-after"] ?? "";
  const seconds = /^\d+$/.test(retryAfter)
    ? Number(retryAfter)
    : (Date.parse(retryAfter) - Date.now()) / 1000;
  return { status, error, retryAfterSeconds: Number.isNaN(seconds) ? undefined : Math.max(seconds, 0.1) };
}
