import { toUtf8 } from "../../base/encoding.js";
import { jcs } from "../../base/json-value.js";
import { sha256Hex } from "../../base/platform.js";
import type { Fault } from "./lifecycle.js";
import type { Receipt, ReceiptEvent, ReceiptHead } from "./shapes.js";

export const SIGNATURE_PREFIX = "ed25519:";

/** Binds every event to all of the receipt outside `events`. */
export const contextOf = (head: ReceiptHead): string => sha256Hex(`symbolon:v0.1:receipt\n${jcs(head)}`);

export const eventHash = (context: string, core: Omit<ReceiptEvent, "hash" | "sig">): string =>
  `sha256:${sha256Hex(`symbolon:v0.1:event\n${context}\n${jcs(core)}`)}`;

export const signedBytes = (hash: string): Uint8Array => toUtf8(`symbolon:v0.1:sig\n${hash}`);

export function chainFault({ events, ...head }: Receipt): Fault | undefined {
  const context = contextOf(head);
  for (const [index, { hash, sig: _, ...core }] of events.entries()) {
    const at = `/events/${index}`;
    if (core.seq !== index + 1)
      return {
        pointer: `${at}/seq`,
        why: `${at}/seq must be ${index + 1}: an event is missing or out of order.`,
      };
    if (core.prev_hash !== (events[index - 1]?.hash ?? null)) {
      return {
        pointer: `${at}/prev_hash`,
        why: `Event ${index + 1} does not follow from the one before it.`,
      };
    }
    if (hash !== eventHash(context, core)) {
      return {
        pointer: `${at}/hash`,
        why: `The hash of event ${index + 1} is wrong: it, or the receipt around it, changed after signing.`,
      };
    }
  }
  return undefined;
}
