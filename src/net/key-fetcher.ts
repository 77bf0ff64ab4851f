import { trim } from "../core/records/agreement/definitions.js";
import type { Kind, PublishedKey } from "../core/records/format.js";
import { formatOf } from "../core/records/kinds.js";
import { type DiallerOptions, guardedDialler } from "./dialler.js";
import { looksLikeWebPage } from "./request.js";
import { Unreachable } from "./unreachable.js";

/** A key document has room for 64 handovers in its `succession`. */
export const KEY_FETCH = { seconds: 5, bytes: 64 * 1024 };

/** Throws Unreachable, with the cause, for anything but a well-formed key document. If aborted, it throws the signal's reason. */
export type FetchKeys = (kind: Kind, url: string, signal?: AbortSignal) => Promise<PublishedKey[]>;

export function keyFetcher(options: DiallerOptions): FetchKeys {
  const dialler = guardedDialler(options);
  return async (kind, url, signal) => {
    const { redirects, read } = formatOf(kind).keyDocument;
    const { status, body } = await dialler.request(trim(url), {
      limit: KEY_FETCH.bytes,
      seconds: KEY_FETCH.seconds,
      headers: { accept: "application/json" },
      redirects: { atMost: redirects, sameOrigin: true },
      signal,
      keepAlive: true,
    });
    if (status !== 200) throw new Unreachable(`it answered ${status}`);
    const document = read(body);
    if (!document.fault) return document.value;
    if (looksLikeWebPage(body)) throw new Unreachable("it served a web page, not a key document");
    throw new Unreachable(`it is not a key document (${document.fault.why.slice(0, 200)})`);
  };
}
