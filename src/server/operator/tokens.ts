// The tokens that let their holders file.

import { quoted } from "../../core/base/display.js";
import { InputError } from "../../core/base/errors.js";
import type { DatabaseSettings } from "../store/open.js";
import { holdsLog } from "../store/scan.js";
import { withDatabase, withTokens } from "./access.js";

const MAX_NAME_LENGTH = 64;

/** `hasLog` is false if no service has run on this database, which may mean that the settings are not the service's. */
export async function addToken(settings: DatabaseSettings, name: string, rateLimit: number | null) {
  if (!name || name.length > MAX_NAME_LENGTH || /\p{C}/u.test(name))
    throw new InputError(
      "bad_option",
      `A token's name must be 1 to ${MAX_NAME_LENGTH} printable characters.`,
    );
  const [token, hasLog] = await withDatabase(
    settings,
    ({ sql, tokens }) => Promise.all([tokens.add(name, rateLimit), holdsLog(sql)]),
    { mayBeNew: true, accepts: "sound" },
  );
  if (!token)
    throw new InputError(
      "already_exists",
      `There is already a token named ${quoted(name)}. Revoke it first, or choose another name.`,
    );
  return { token, hasLog };
}

/** The revocation is in the journal before this returns. */
export const revokeToken = (settings: DatabaseSettings, name: string): Promise<void> =>
  withTokens(settings, async (session) => {
    if (!(await session.tokens.revoke(name)))
      throw new InputError(
        "not_found",
        "No token has that name. Give the name, as chirograph token list shows it, and not the token itself.",
      );
    await session.guard.journal.update(session);
  });

export async function listTokens(settings: DatabaseSettings) {
  const listed = await withTokens(settings, ({ tokens }) => tokens.list());
  return listed.map(({ name, rateLimit, createdAt, revokedAt, filingsByMonth }) => ({
    name,
    rate_limit: rateLimit,
    created_at: createdAt.toISOString(),
    revoked_at: revokedAt?.toISOString() ?? null,
    filings: Object.values(filingsByMonth).reduce((sum, count) => sum + count, 0),
    filings_by_month: filingsByMonth,
  }));
}
