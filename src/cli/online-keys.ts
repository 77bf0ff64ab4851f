import { messageOf } from "../core/base/display.js";
import type { KeySet } from "../core/records/agreement/key-set.js";
import type { Kind } from "../core/records/filing-note.js";
import type { LabelledKeys } from "../core/records/receipt/verify.js";
import { keyFetcher } from "../net/key-fetcher.js";
import { readNetworkSettings } from "../net/settings.js";
import { mention } from "./output.js";

/** A record names its own URLs, so these fetches are guarded as the service's are. */
function fetchOrWarn(kind: Kind, url: string) {
  return keyFetcher(readNetworkSettings(process.env))(kind, url).catch((error) =>
    mention(`warning: no key could be had from ${url}: ${messageOf(error)}`),
  );
}

export async function fetchKeySet(parties: readonly { keyUrl?: string }[]): Promise<KeySet> {
  const pairs = parties
    .flatMap(({ keyUrl }) => keyUrl ?? [])
    .map(async (url) => {
      const served = await fetchOrWarn("agreement", url);
      return served?.kind === "agreement" ? [[url, served.publicKey]] : [];
    });
  return Object.fromEntries((await Promise.all(pairs)).flat());
}

export async function fetchIssuerKeys(url: string): Promise<LabelledKeys | undefined> {
  const served = await fetchOrWarn("receipt", url);
  return served?.kind === "receipt"
    ? { origin: new URL(url).origin, document: JSON.stringify(served.document) }
    : undefined;
}
