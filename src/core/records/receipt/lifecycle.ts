import { type Instant, instantOf, isAfter } from "../../base/instant.js";

export const VERBS = [
  "intent.quote_requested",
  "commitment.charged",
  "commitment.reserved",
  "commitment.redeemed",
  "commitment.released",
] as const;
export type Verb = (typeof VERBS)[number];

export const STATES = ["inquired", "charged", "reserved", "redeemed", "expired"] as const;
export type ReceiptState = (typeof STATES)[number];
/** What the events alone say. No event expires a receipt: time does. */
export type RecordedState = Exclude<ReceiptState, "expired">;

const TRANSITIONS: Record<Verb, { from: RecordedState | undefined; to: RecordedState; beforeExpiry?: true }> =
  {
    "intent.quote_requested": { from: undefined, to: "inquired" },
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

/** The first event that the lifecycle forbids. */
export function lifecycleFault(
  events: readonly { type: Verb; at: string }[],
  expiresAt: string,
): Fault | undefined {
  for (const [index, { type, at }] of events.entries()) {
    const previous = events[index - 1];
    const state = previous && stateAfter(previous.type);
    const { from, beforeExpiry } = TRANSITIONS[type];
    const event = `Event ${index + 1}, ${type},`;
    if (state !== from) {
      const rule = !from
        ? "may only come first"
        : state
          ? `needs the state ${from}, but the receipt is ${state}`
          : `cannot come before ${VERBS[0]}`;
      return { pointer: `/events/${index}/type`, why: `${event} ${rule}.` };
    }
    if (previous && isAfter(instantOf(previous.at), instantOf(at))) {
      return {
        pointer: `/events/${index}/at`,
        why: `${event} is dated before the previous event (${previous.at}); time may not run backwards.`,
      };
    }
    if (beforeExpiry && isAfter(instantOf(at), instantOf(expiresAt))) {
      return {
        pointer: `/events/${index}/at`,
        why: `${event} is too late: the commitment expired at ${expiresAt}.`,
      };
    }
  }
  return undefined;
}

export const effectiveState = (state: RecordedState, expiresAt: string, now: Instant): ReceiptState =>
  state === "redeemed" || isAfter(instantOf(expiresAt), now) ? state : "expired";
