import { messageOf } from "../core/base/display.js";
import type { PublishedKey, RecordFacts } from "../core/records/format.js";
import type { KeyFile } from "../core/records/key-files.js";
import { keyFetcher } from "../net/key-fetcher.js";
import { readNetworkSettings } from "../net/settings.js";
import { withoutPasswords } from "../net/urls.js";
import { mention } from "./output.js";

/** The keys that a record's parties serve now. A record names its own URLs, so these fetches are guarded as the service's are. */
export async function fetchServedKeys({
  kind,
  publishers,
}: Pick<RecordFacts, "kind" | "publishers">): Promise<KeyFile> {
  const fetchKeys = keyFetcher(readNetworkSettings(process.env));
  const fetches = publishers.map(async ({ domain, keyUrl }): Promise<[string, PublishedKey[]][]> => {
    try {
      return [[keyUrl, await fetchKeys(kind, keyUrl)]];
    } catch (error) {
      mention(
        `warning: could not fetch the key of ${domain} from ${withoutPasswords(keyUrl)}: ${messageOf(error)}`,
      );
      return [];
    }
  });
  return { kind, keys: new Map((await Promise.all(fetches)).flat()) };
}
