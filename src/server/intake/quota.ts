// What the limits on fetching keys and on parking records have in common.
import { hostOf } from "../../core/records/agreement/definitions.js";
import type { Kind } from "../../core/records/format.js";
import { formatOf } from "../../core/records/kinds.js";

/** A limit that clients share. Its last part is kept for those who have used little, so that a few cannot take it all. */
export interface Quota {
  most: number;
  /** How much of `most` is kept back. */
  reserved: number;
  /** A client may draw on the reserve until it has this much. */
  share: number;
}

export const hasRoom = (
  { most, reserved, share }: Quota,
  { used, own }: { used: number; own: number },
): boolean => used < (own < share ? most : most - reserved);

/** What a key URL is counted against. */
export interface KeyLocation {
  host: string;
  /** A host has one such URL for each kind of record, so nobody can flood the host by naming it. */
  isWellKnown: boolean;
}

export function locationOf(kind: Kind, url: string): KeyLocation {
  // A bounded copy, since a string cut from a record would keep the whole record in memory.
  const host = structuredClone(hostOf(url).slice(-255));
  return { host, isWellKnown: url === `https://${host}${formatOf(kind).keyDocument.wellKnownPath}` };
}
