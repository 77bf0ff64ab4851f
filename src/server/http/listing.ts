import type { ErasureList, Listing } from "../../core/api/documents.js";
import { domainOf } from "../../core/records/agreement/definitions.js";
import { badRequest } from "../intake/failure.js";
import { urlOf } from "../intake/status.js";
import type { Tombstone } from "../store/erasures.js";
import type { Context } from "./context.js";

const PAGE_SIZE = 50;
const ERASURES_PER_PAGE = 1000;

function cursorIn(text: string | undefined): number | undefined {
  if (text && !/^[0-9]{1,15}$/.test(text))
    throw badRequest("cursor must be the next member of an earlier page.");
  return text ? Number(text) : undefined;
}

export async function listPublic(
  context: Context,
  query: { domain?: string; cursor?: string },
  limit = PAGE_SIZE,
): Promise<Listing> {
  const domain = query.domain ? domainOf(query.domain) : undefined;
  if (query.domain && !domain) throw badRequest("domain must be a domain name, such as shop.example.");
  const rows = await context.store.filings.listPublic({
    domain,
    before: cursorIn(query.cursor),
    limit: limit + 1,
  });
  return {
    agreements: rows.slice(0, limit).map(({ address, filedAt, parties, anchored }) => ({
      canonical_sha256: address,
      url: urlOf(context, "agreement", address),
      status: anchored ? "anchored" : "pending_anchor",
      filed_at: filedAt.toISOString(),
      parties,
    })),
    next: rows.length > limit ? String(rows[limit - 1]?.id) : null,
  };
}

export const erasureList = (tombstones: Tombstone[], next: string | null = null): ErasureList => ({
  erasures: tombstones.map(({ index, kind, erasedAt, reason }) => ({
    index,
    kind,
    erased_at: erasedAt.toISOString(),
    reason,
  })),
  next,
});

export async function listErasures({ store }: Context, cursor: string | undefined): Promise<ErasureList> {
  const rows = await store.erasures.list({ after: cursorIn(cursor), limit: ERASURES_PER_PAGE + 1 });
  const page = rows.slice(0, ERASURES_PER_PAGE);
  return erasureList(page, rows.length > page.length ? String(page.at(-1)?.index) : null);
}
