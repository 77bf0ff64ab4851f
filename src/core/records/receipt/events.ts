// A receipt's events: the order in which they may come, and the hash chain that binds them.

import { toUtf8 } from "../../base/encoding.js";
import { type Instant, instantOf, isAfter } from "../../base/instant.js";
import { jcs } from "../../base/json-value.js";
import { sha256Hex } from "../../base/platform.js";
import type { Receipt, ReceiptEvent, ReceiptHead } from "./shapes.js";

export const VERBS = [
  "intent.quote_requested",
  "commitment.charged",
  "commitment.reserved",
  "commitment.redeemed",
  "commitment.released",
] as const;
export type Verb = (typeof VERBS)[number];

/** What the events alone say. No event expires a receipt: time does. */
type RecordedState = "inquired" | "charged" | "reserved" | "redeemed";
export type ReceiptState = RecordedState | "expired";

const TRANSITIONS: Record<Verb, { from?: RecordedState; to: RecordedState; beforeExpiry?: true }> = {
  "intent.quote_requested": { to: "inquired" },
  "commitment.charged": { from: "inquired", to: "charged" },
  "commitment.reserved": { from: "charged", to: "reserved", beforeExpiry: true },
  "commitment.redeemed": { from: "reserved", to: "redeemed", beforeExpiry: true },
  "commitment.released": { from: "reserved", to: "charged" },
};

export const stateAfter = (verb: Verb): RecordedState => TRANSITIONS[verb].to;

export interface Fault {
  pointer: string;
  why: string;
}

export const faultAt = (index: number, member: keyof ReceiptEvent, why: string): Fault => ({
  pointer: `/events/${index}/${member}`,
  why,
});

/** The first event that the lifecycle forbids. */
export function lifecycleFault(
  events: readonly { type: Verb; at: string }[],
  expiresAt: string,
): Fault | undefined {
  for (const [index, { type, at }] of events.entries()) {
    const previous = events[index - 1];
    const state = previous && stateAfter(previous.type);
    const { from, beforeExpiry } = TRANSITIONS[type];
    const fault = (member: "type" | "at", what: string) =>
      faultAt(index, member, `Event ${index + 1}, ${type}, ${what}.`);
    if (state && !from) return fault("type", "may only come first");
    if (from && !state) return fault("type", `cannot come before ${VERBS[0]}`);
    if (state !== from) return fault("type", `needs the state ${from}, but the receipt is ${state}`);
    if (previous && isAfter(instantOf(previous.at), instantOf(at)))
      return fault("at", `is dated before the previous event (${previous.at}); time may not run backwards`);
    if (beforeExpiry && isAfter(instantOf(at), instantOf(expiresAt)))
      return fault("at", `is too late: the commitment expired at ${expiresAt}`);
  }
  return undefined;
}

export const effectiveState = (state: RecordedState, expiresAt: string, now: Instant): ReceiptState =>
  state === "redeemed" || isAfter(instantOf(expiresAt), now) ? state : "expired";

export const SIGNATURE_PREFIX = "ed25519:";

/** Binds every event to all of the receipt outside `events`. */
export const contextOf = (head: ReceiptHead): string => sha256Hex(`symbolon:v0.1:receipt\n${jcs(head)}`);

export const eventHash = (context: string, core: Omit<ReceiptEvent, "hash" | "sig">): string =>
  `sha256:${sha256Hex(`symbolon:v0.1:event\n${context}\n${jcs(core)}`)}`;

export const signedBytes = (hash: string): Uint8Array => toUtf8(`symbolon:v0.1:sig\n${hash}`);

export function chainFault({ events, ...head }: Receipt): Fault | undefined {
  const context = contextOf(head);
  for (const [index, { hash, sig: _, ...core }] of events.entries()) {
    const seq = index + 1;
    if (core.seq !== seq)
      return faultAt(
        index,
        "seq",
        `/events/${index}/seq must be ${seq}: an event is missing or out of order.`,
      );
    if (core.prev_hash !== (events[index - 1]?.hash ?? null))
      return faultAt(index, "prev_hash", `Event ${seq} does not follow from the one before it.`);
    if (hash !== eventHash(context, core)) {
      const why = `The hash of event ${seq} is wrong: it, or the receipt around it, changed after signing.`;
      return faultAt(index, "hash", why);
    }
  }
  return undefined;
}
