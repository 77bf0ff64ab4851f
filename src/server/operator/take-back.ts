// Erasing a record and revoking a token. Each is in the journal before the command says that it is done.
import { InputError } from "../../core/base/errors.js";
import { inTransaction } from "../store/database.js";
import { type Erasure, Erasures } from "../store/erasures.js";
import type { DatabaseSettings } from "../store/open.js";
import { Tokens } from "../store/tokens.js";
import { withDatabase, withTokens } from "./access.js";

const MAX_REASON_LENGTH = 500;

export function readReason(text: string): string {
  const reason = text.trim();
  if (!reason || reason.length > MAX_REASON_LENGTH || /\p{Cc}/u.test(reason))
    throw new InputError(
      "bad_option",
      `The reason must be one line of 1 to ${MAX_REASON_LENGTH} characters. It will be public for good.`,
    );
  return reason;
}

/** Doing it again changes nothing, and gives the first tombstone. */
export const eraseRecord = (
  settings: DatabaseSettings,
  address: string,
  reason: string,
): Promise<Erasure & { isNew: boolean; journal: string }> =>
  withDatabase(settings, async ({ sql: pool }, { journal }) => {
    const erasures = new Erasures(pool);
    if (await erasures.isOnlyParked(address))
      throw new InputError(
        "not_ready",
        `${address} is parked: it waits for a key, and is served to nobody. Erase it if it is filed. Otherwise it is dropped when its wait ends.`,
      );
    const isNew = await inTransaction(pool, (sql) =>
      new Erasures(sql).add({ address, reason, erasedAt: new Date() }),
    );
    await journal.update(pool);
    const erasure = (await erasures.all()).find((each) => each.address === address);
    if (!erasure) throw new InputError("not_found", `No record with the hash ${address} is on file.`);
    return { ...erasure, isNew, journal: journal.path };
  });

export const revokeToken = (settings: DatabaseSettings, name: string): Promise<void> =>
  withTokens(settings, async ({ sql }, { journal }) => {
    if (!(await new Tokens(sql).revoke(name)))
      throw new InputError(
        "not_found",
        "No token has that name. Give the name, as chirograph token list shows it, and not the token itself.",
      );
    await journal.update(sql);
  });
