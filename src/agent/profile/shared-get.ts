import type { Dialler } from "../../net/dialler.js";
import type { Download, RequestOptions } from "../../net/request.js";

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
