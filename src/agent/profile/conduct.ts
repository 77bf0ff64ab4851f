// What a party is shown of the conduct record that another presents.
import { messageOf } from "../../core/base/display.js";
import { sha256Hex } from "../../core/base/platform.js";
import { isUnder } from "../../core/records/agreement/definitions.js";
import { wrappedTextOf } from "../../core/records/pins.js";
import { MAX_FILE_BYTES, type Profile } from "./profile.js";
import type { Get } from "./shared-get.js";

/** The conduct record about the other party. Nothing here says that it is favourable, or true. */
export interface Conduct {
  /** The record, read as UTF-8. The other party chose it. */
  text: string;
  sha256: string;
  url: string;
  measured_by_domain: string;
  /** Whether its measurer is one of the two parties, as it is for a party with no history. */
  self_measured: boolean;
  /** Whether `url` is on the measurer's domain, and serves these bytes now. */
  measurer_serves_same_bytes: boolean;
  /** If it does not, why not. */
  why?: string;
}

export async function checkConduct(
  other: Profile,
  ownDomain: string,
  get: Get,
  signal: AbortSignal,
): Promise<Conduct> {
  const { conduct } = other;
  const why = await whyNotServed(conduct, get, signal);
  return {
    text: new TextDecoder().decode(conduct.bytes),
    sha256: conduct.sha256,
    url: conduct.url,
    measured_by_domain: conduct.measuredBy,
    self_measured: [ownDomain, other.domain].some((domain) => isUnder(conduct.measuredBy, domain)),
    measurer_serves_same_bytes: why === undefined,
    ...(why && { why }),
  };
}

async function whyNotServed(
  { url, sha256, measuredBy }: Profile["conduct"],
  get: Get,
  signal: AbortSignal,
): Promise<string | undefined> {
  // Otherwise a party could name any measurer, and serve the "measurer's" copy itself.
  if (!isUnder(URL.parse(url)?.hostname ?? "", measuredBy))
    return `The URL is not on the domain of the measurer, ${measuredBy}.`;
  try {
    // A wrapper's JSON escapes can make it several times as long as the record in it.
    const limits = { limit: 4 * MAX_FILE_BYTES, seconds: 5, redirects: { atMost: 3, sameOrigin: true } };
    const { status, body } = await get(url, limits, signal);
    if (status !== 200) return `The measurer's host answered ${status}.`;
    return [body, wrappedTextOf(body)].some((copy) => copy !== undefined && sha256Hex(copy) === sha256)
      ? undefined
      : "The measurer's URL serves other bytes.";
  } catch (error) {
    signal.throwIfAborted();
    return `Could not fetch the measurer's copy: ${messageOf(error)}.`;
  }
}
