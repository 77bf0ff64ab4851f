import type { IncomingMessage } from "node:http";
import { Capacity } from "../intake/capacity.js";
import { badRequest, Failure, overloaded } from "../intake/failure.js";
import { BODY, LOAD, REQUEST_OVERHEAD_BYTES, tooLarge } from "../intake/limits.js";
import type { Request } from "./answers.js";

/** Limits the memory that clients can hold by sending slowly, or by reading slowly. */
export class Bodies {
  readonly #arriving = new Capacity(LOAD.bytesArriving);
  /** Apart, so that a few large bodies cannot evict many single records. */
  readonly #largeArriving = new Capacity(LOAD.largeBytesArriving);
  readonly #leaving = new Capacity(LOAD.bytesLeaving);

  read({ env }: Request, limit: number): Promise<Uint8Array> {
    return readBody(env.incoming, limit, limit > BODY.bytes ? this.#largeArriving : this.#arriving);
  }

  /** For an answer that can be large. */
  countUntilSent({ env: { outgoing } }: Request, bytes: number): void {
    if (!outgoing.closed)
      outgoing.once("close", this.#leaving.reserve(bytes, () => outgoing.destroy()).release);
  }
}

const tooSlow = () =>
  new Failure(408, "slow_body", `The body did not arrive within ${BODY.seconds} seconds.`);

/** Memory is counted as the bytes arrive, so a sender that announces a large body and stalls takes none. */
function readBody(incoming: IncomingMessage, limit: number, arriving: Capacity): Promise<Uint8Array> {
  if (Number(incoming.headers["content-length"]) > limit) return Promise.reject(tooLarge(limit));
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let length = 0;
    const finish = (error?: Failure) => {
      clearTimeout(timer);
      reserved.release();
      incoming.off("data", take).off("end", finish).off("close", cutShort);
      if (error) reject(error);
      else resolve(Buffer.concat(chunks, length));
      chunks.length = 0;
    };
    const take = (chunk: Buffer) => {
      chunks.push(chunk);
      length += chunk.length;
      if (length > limit) finish(tooLarge(limit));
      // Each chunk costs a buffer object, even if it holds one byte.
      else reserved.grow(Math.max(chunk.length, 256));
    };
    const cutShort = () => finish(badRequest("The body was cut short."));
    const timer = setTimeout(() => finish(tooSlow()), BODY.seconds * 1000);
    const reserved = arriving.reserve(REQUEST_OVERHEAD_BYTES, () => finish(overloaded()));
    if (incoming.destroyed) cutShort();
    else incoming.on("data", take).on("end", finish).on("close", cutShort);
  });
}
