// Work that simultaneous calls share, and how one call stops waiting for it.
import { counted } from "../core/base/display.js";
import { grouped } from "../core/base/grouped.js";
import type { Dialler } from "../net/dialler.js";
import type { Download, RequestOptions } from "../net/request.js";
import { Unreachable } from "../net/unreachable.js";

/** Calls share a run of `work` that starts after them. */
export function sharedRun<T>(work: () => Promise<T>): () => Promise<T> {
  const join = grouped(async (calls: undefined[]) => new Array<T>(calls.length).fill(await work()));
  return () => join(undefined);
}

export type Get = (
  url: string,
  options: Omit<RequestOptions, "signal">,
  signal: AbortSignal,
) => Promise<Download>;

/**
 * Lets simultaneous deals share their downloads. Calls that arrive while a URL is being fetched share the next
 * request for it, so each gets what the host served after it asked, and never a key that was withdrawn before that.
 */
export function sharedGet(dialler: Dialler, closed: AbortSignal): Get {
  const requests = new Map<string, { running: Promise<Download>; next?: Promise<Download> }>();

  function start(name: string, url: string, options: RequestOptions): Promise<Download> {
    const running = dialler.request(url, { ...options, keepAlive: true, signal: closed });
    requests.set(name, { running });
    const forget = () => void (requests.get(name)?.next ?? requests.delete(name));
    running.then(forget, forget);
    return running;
  }

  return (url, options, signal) => {
    const name = JSON.stringify([url, options]);
    const request = requests.get(name);
    const again = () => start(name, url, options);
    if (request) request.next ??= request.running.then(again, again);
    return unlessAborted(request?.next ?? again(), signal);
  };
}

/** Stops waiting for work that others may still need. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

/** A timer of over 24 days would fire at once. */
const MAX_DEADLINE_SECONDS = 2_000_000;

/** Ends a call with an error that says how to go on. It keeps no process running. */
export function deadlineIn(seconds: number, advice: string): AbortSignal {
  const deadline = new AbortController();
  const late = new Unreachable(`There was no outcome in ${counted(seconds, "second")}. ${advice}`);
  setTimeout(() => deadline.abort(late), Math.min(seconds, MAX_DEADLINE_SECONDS) * 1000).unref();
  return deadline.signal;
}
