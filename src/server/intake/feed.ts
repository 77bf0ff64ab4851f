// A party's feed: the filings that name its domain, for whoever shows that the domain serves their key.

import type { FeedEntry, FeedPage } from "../../core/api/documents.js";
import { messageOf, printable } from "../../core/base/display.js";
import { fromUtf8 } from "../../core/base/encoding.js";
import { domainOf, hostOf, isUnder } from "../../core/records/agreement/definitions.js";
import { keysLeadingTo } from "../../core/records/agreement/succession.js";
import { formatOf } from "../../core/records/kinds.js";
import { readSignature, type SignatureHeaders } from "../../net/signed-requests.js";
import { bundleFor } from "../store/evidence.js";
import type { FeedRow } from "../store/feeds.js";
import type { BundleWait } from "./bundle-wait.js";
import type { Capacity } from "./capacity.js";
import type { Client } from "./clients.js";
import { badRequest, Failure } from "./failure.js";
import { FRESH_MS } from "./intake.js";
import type { KeyCache } from "./key-cache.js";
import { FEED } from "./limits.js";
import type { Site } from "./status.js";

export interface FeedRequest {
  domain: string;
  cursor?: string;
  bundles?: boolean;
  /** The path and query as they were sent, which the signature covers. */
  target: string;
  headers: SignatureHeaders;
}

interface Asker {
  /** Its key, and the earlier keys that handed over to it. */
  keys: string[];
  /** A key on a subdomain may be a tenant's, so it is not shown when the domain's other filings were made. */
  maySeeDates: boolean;
}

/** An index, and the start of the entry there. */
const CURSOR = /^(\d{1,15})-([0-9a-f]{16})$/;
const START = "start";
const cursorAt = ({ index, entry }: FeedRow) => `${index}-${entry.slice(0, 16)}`;
/** About what a bundle adds to its record. */
const BUNDLE_BYTES = 8 * 1024;

export class Feed {
  constructor(
    private readonly site: Site,
    private readonly parts: { keys: KeyCache; reads: Capacity; bundleWait: BundleWait },
    private readonly ownDomain: string | undefined,
  ) {}

  async page(asked: FeedRequest, client: Client): Promise<FeedPage> {
    const domain = domainOf(asked.domain);
    if (!domain) throw badRequest("The path must name a domain, as in /party/shop.example/filings.");
    const request = { ...asked, domain };
    const { reads, bundleWait } = this.parts;
    const asker = await this.#authenticate(request, client);
    // First the cutoff, then the rows: whatever was filed in time is then either listed or seen to be unsealed.
    const cutoff = await reads.admit(1, () => this.site.store.feeds.advanceCutoff());
    let found = await reads.admit(1, () => this.#find(request));
    // So that a party which has just filed a record finds it here.
    if (found.unsealed && (await bundleWait.whenSealed(found.unsealed.lastAddress, FEED.waitSeconds)))
      found = await reads.admit(1, () => this.#find(request));

    const { rows, cursor, isLast, unsealed } = found;
    const entries = await reads.admit(1, () =>
      Promise.all(rows.map((row) => this.#entryOf(row, asker, request))),
    );
    // An offer that is not listed yet was filed by its deadline, so that deadline is not before its filing time.
    const completeUntil = unsealed && unsealed.since < cutoff ? unsealed.since : cutoff;
    return {
      filings: entries.filter((entry) => entry !== undefined),
      recorder: this.ownDomain,
      cursor,
      complete_until: isLast ? completeUntil.toISOString() : undefined,
    };
  }

  async #authenticate({ domain, target, headers }: FeedRequest, client: Client): Promise<Asker> {
    const { publicUrl } = this.site;
    const refusal = (why: string) =>
      new Failure(401, "bad_signature", why, undefined, {
        service_url: publicUrl,
        service_time: new Date().toISOString(),
      });
    const signature = await readSignature(publicUrl + target, headers).catch((error) => {
      throw refusal(
        `The request needs a signature (RFC 9421) by the party's key. ${printable(messageOf(error))}.`,
      );
    });
    const { keyUrl } = signature;
    if (!isUnder(hostOf(keyUrl), domain))
      throw refusal(`The signature's keyid must be the party's key_url: an https URL on ${domain}.`);

    const notBefore = performance.now() - FRESH_MS;
    const served = await this.parts.keys.get("agreement", keyUrl, { client: client.name, notBefore });
    if (!served.keys) {
      const why = `Could not fetch the key at key_url: ${printable(served.cause)}.`;
      throw new Failure(503, "key_url_unreachable", why, 2, { key_url: keyUrl });
    }
    const [key] = served.keys;
    if (!key || !(await signature.isBy(key.publicKey)))
      throw refusal(
        `The signature is not by the key that ${domain} serves now, or is not for a URL under ${publicUrl}, which is this service's PUBLIC_URL.`,
      );
    served.markUsed();
    return { keys: await keysLeadingTo(key, domain), maySeeDates: hostOf(keyUrl) === domain };
  }

  async #find({ domain, cursor = START, bundles }: FeedRequest) {
    const { feeds, log } = this.site.store;
    const [after, { sealed }] = await Promise.all([this.#indexOf(cursor), log.progress()]);
    const candidates = await feeds.entries(domain, { after, before: sealed, limit: FEED.entries + 1 });
    let bytes = 0;
    const rows = candidates.slice(0, FEED.entries).filter(({ recordBytes, pinnedBytes }, i) => {
      bytes += bundles ? 2 * recordBytes + pinnedBytes + BUNDLE_BYTES : recordBytes;
      return i === 0 || bytes <= FEED.bytes;
    });
    const last = rows.at(-1);
    const isLast = rows.length === candidates.length;
    return {
      rows,
      cursor: last ? cursorAt(last) : after < 0 ? START : cursor,
      isLast,
      unsealed: isLast ? await feeds.unsealed(domain, sealed) : undefined,
    };
  }

  /** A log that was restored may have given the cursor's index to another entry. The feed then starts again. */
  async #indexOf(cursor: string): Promise<number> {
    if (cursor === START) return -1;
    const [, index, entry] = CURSOR.exec(cursor) ?? [];
    if (!entry) throw badRequest("cursor must be the cursor member of an earlier page.");
    return (await this.site.store.feeds.entryAt(Number(index)))?.startsWith(entry) ? Number(index) : -1;
  }

  async #entryOf(row: FeedRow, asker: Asker, { bundles }: FeedRequest): Promise<FeedEntry | undefined> {
    const { kind, address } = row;
    const date = { filed_at: row.filedAt.toISOString() };
    if (!asker.keys.includes(row.publicKey))
      return asker.maySeeDates && formatOf(kind).readBy !== "feed" ? date : undefined;
    const filing = await this.site.store.filings.byAddress(address);
    if (!filing || filing.erasedAt) return undefined;
    return {
      ...date,
      kind,
      canonical_sha256: address,
      record_canonical: fromUtf8(filing.record),
      bundle: bundles
        ? await bundleFor(this.site.store, filing, row.pinnedBytes > 0 ? this.site.store.pins : undefined)
        : undefined,
    };
  }
}
