import { InputError } from "../../core/base/errors.js";
import type { Erasure } from "../store/erasures.js";
import type { DatabaseSettings } from "../store/open.js";
import { withDatabase } from "./access.js";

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

/** The erasure is in the journal before this returns. Doing it again changes nothing, and gives the first tombstone. */
export const eraseRecord = (
  settings: DatabaseSettings,
  address: string,
  reason: string,
): Promise<Erasure & { isNew: boolean; journal: string }> =>
  withDatabase(settings, async (session) => {
    const { erasures, guard } = session;
    if (await erasures.isOnlyParked(address))
      throw new InputError(
        "not_ready",
        `${address} is parked: it waits for a key, and is served to nobody. Erase it if it is filed. Otherwise it is dropped when its wait ends.`,
      );
    const isNew = await session.transaction((own) =>
      own.erasures.add({ address, reason, erasedAt: new Date() }),
    );
    await guard.journal.update(session);
    const erasure = (await erasures.all()).find((each) => each.address === address);
    if (!erasure) throw new InputError("not_found", `No record with the hash ${address} is on file.`);
    return { ...erasure, isNew, journal: guard.journal.path };
  });
