import type { Listing } from "../../core/api/documents.js";
import { domainOf } from "../../core/records/agreement/definitions.js";
import { badRequest } from "../intake/failure.js";
import { urlOf } from "../intake/status.js";
import type { Context } from "./context.js";

const PAGE_SIZE = 50;

export async function listPublic(
  context: Context,
  query: { domain?: string; cursor?: string },
  limit = PAGE_SIZE,
): Promise<Listing> {
  const domain = query.domain ? domainOf(query.domain) : undefined;
  if (query.domain && !domain) throw badRequest("domain must be a domain name, such as shop.example.");
  if (query.cursor && !/^[0-9]{1,15}$/.test(query.cursor))
    throw badRequest("cursor must be the next member of an earlier page.");
  const rows = await context.store.filings.listPublic({
    domain,
    before: query.cursor ? Number(query.cursor) : undefined,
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
