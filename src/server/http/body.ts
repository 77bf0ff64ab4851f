import type { IncomingMessage } from "node:http";
import { REQUEST_OVERHEAD_BYTES } from "../intake/intake.js";
import type { MemoryBudget } from "../intake/memory-budget.js";
import { badRequest, HttpError, overloaded } from "./answers.js";
import { BODY } from "./limits.js";

const tooLarge = () => new HttpError(413, "too_large", `The body is over ${BODY.bytes / 1024} KiB.`);
const tooSlow = () =>
  new HttpError(408, "slow_body", `The body did not arrive within ${BODY.seconds} seconds.`, {
    connection: "close",
  });

/** Charged as its bytes arrive, so that announcing a large body and stalling takes no room. */
export function readBody(incoming: IncomingMessage, arriving: MemoryBudget): Promise<Uint8Array> {
  if (Number(incoming.headers["content-length"]) > BODY.bytes) return Promise.reject(tooLarge());
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let length = 0;
    const finish = (error?: HttpError) => {
      clearTimeout(timer);
      place.leave();
      incoming.off("data", take).off("end", finish).off("close", cutShort);
      if (error) reject(error);
      else resolve(Buffer.concat(chunks, length));
      chunks.length = 0;
    };
    const take = (chunk: Buffer) => {
      chunks.push(chunk);
      length += chunk.length;
      if (length > BODY.bytes) finish(tooLarge());
      // A body dripped a byte at a time costs a buffer object for each.
      else place.grow(Math.max(chunk.length, 256));
    };
    const cutShort = () => finish(badRequest("The body was cut short."));
    const timer = setTimeout(() => finish(tooSlow()), BODY.seconds * 1000);
    const place = arriving.join(REQUEST_OVERHEAD_BYTES, () => finish(overloaded()));
    if (incoming.destroyed) cutShort();
    else incoming.on("data", take).on("end", finish).on("close", cutShort);
  });
}
