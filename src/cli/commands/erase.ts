import type { Command } from "commander";
import { InputError } from "../../core/base/errors.js";
import { readAddress } from "../../core/records/look-up.js";
import { eraseRecord, readReason } from "../../server/operator/erase.js";
import { withJson } from "../flags.js";
import { operatorSettings } from "../operator.js";
import { type JsonOption, report } from "../output.js";

export function define(command: Command): void {
  withJson(command)
    .argument("<sha256>")
    .requiredOption("--reason <text>", "why, for the tombstone; anyone can read it")
    .option("--yes", "confirm the erasure, which cannot be undone")
    .action(erase);
}

async function erase(hash: string, flags: JsonOption & { reason: string; yes?: boolean }): Promise<void> {
  const settings = operatorSettings();
  const address = readAddress(hash);
  if (!address) throw new InputError("bad_option", "Name the record by its SHA-256, which is 64 hex digits.");
  const reason = readReason(flags.reason);
  if (!flags.yes)
    throw new InputError(
      "bad_option",
      "Nothing was erased. An erasure cannot be undone, and its reason is public for good. Add --yes to go ahead.",
    );
  const { erasedAt, isNew, journal, reason: published } = await eraseRecord(settings, address, reason);
  const erased_at = erasedAt.toISOString();
  report(
    flags,
    { canonical_sha256: address, erased_at, reason: published, already_erased: !isNew },
    isNew ? `Erased ${address}.` : `${address} was already erased at ${erased_at}: ${published}`,
    `Earlier backups and exports still hold it. Keep a copy of ${journal} with your backups: a restore erases again what it lists.`,
  );
}
