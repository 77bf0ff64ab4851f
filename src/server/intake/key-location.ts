import { hostOf } from "../../core/records/agreement/definitions.js";
import type { Kind } from "../../core/records/format.js";
import { formatOf } from "../../core/records/kinds.js";

/** What the limits on fetching and parking need to know of a key URL. */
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
