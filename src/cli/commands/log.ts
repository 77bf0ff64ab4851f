import { createInterface } from "node:readline";
import type { Command } from "commander";
import { counted, messageOf } from "../../core/base/display.js";
import { InputError } from "../../core/base/errors.js";
import { ForkGuard } from "../../server/jobs/fork-guard.js";
import { LastCheckpointFile } from "../../server/jobs/last-checkpoint-file.js";
import { WitnessPanel } from "../../server/jobs/witness-panel.js";
import { markAsUsed } from "../../server/log-key.js";
import { withDatabase } from "../../server/operator/access.js";
import { planRotation, rotateKey } from "../../server/operator/rotate-key.js";
import { logHistoryOn } from "../../server/store/log-store.js";
import { DoesNotHold } from "../errors.js";
import { exitsWith, subcommand } from "../flags.js";
import { operatorSettings } from "../operator.js";
import { EXIT, type Exit, type JsonOption, mention, report } from "../output.js";

export function define(command: Command): void {
  subcommand(command, "rotate", "start a new key under the same origin and tree, even if the old one is lost")
    .option("--new-key <file>", "take this private key instead of making one")
    .option("--dry-run", "only print the verifier key of --new-key, for the witnesses to enrol")
    .option("-y, --yes", "do not ask first")
    .action(exitsWith(rotate));
  subcommand(command, "resume", "let sealing go on after a halt that was a false alarm")
    .option("-y, --yes", "do not ask first")
    .action(exitsWith(resume));
}

type Flags = JsonOption & { yes?: boolean };

async function rotate(flags: Flags & { newKey?: string; dryRun?: boolean }): Promise<Exit> {
  const settings = operatorSettings();
  const { logKeyFile } = settings;
  if (flags.dryRun && !flags.newKey)
    throw new InputError(
      "bad_option",
      "--dry-run needs --new-key. Make one with: openssl genpkey -algorithm ed25519 -out FILE",
    );
  const { rotation, halt } = await withDatabase(settings, async (database) => ({
    rotation: await planRotation(database, logKeyFile, flags.newKey),
    halt: await logHistoryOn(database.sql).halts.inForce(),
  }));
  const keys = { old_log_key: rotation.oldKey.text, log_key: rotation.newKey.text };
  if (flags.dryRun) {
    report(flags, keys, keys.log_key);
    return EXIT.ok;
  }

  if (halt) mention(`warning: sealing is halted, and a new key does not lift that. ${halt.why}`);
  await requireConsent(flags, "Replace the key?", [
    `The log's key ${keys.old_log_key}`,
    `will give way to ${rotation.isGenerated ? "a new one" : `the one in ${flags.newKey ?? logKeyFile}`}, and can never be used again.`,
    "Every witness must enrol the new key, and every auditor must confirm it.",
  ]);
  const { size, retiredFile } = await withDatabase(settings, (database) => rotateKey(database, rotation));
  await markAsUsed(logKeyFile, rotation.newKey).catch((error) =>
    mention(`warning: the key could not be marked as used beside its file: ${messageOf(error)}`),
  );
  report(
    flags,
    { ...keys, size, key_file: logKeyFile, retired_file: retiredFile },
    `The log has a new key, which takes over at ${counted(size, "entry", "entries")}.`,
    `New key  ${keys.log_key}`,
    `Old key  ${keys.old_log_key}`,
    `Back up ${logKeyFile}, and copy it to each machine that does not share it.`,
    "Give the new key to the witnesses, and to auditors by some way other than this service.",
    ...(retiredFile ? [`The file's old content is in ${retiredFile}. The service does not need it.`] : []),
  );
  return EXIT.ok;
}

async function resume(flags: Flags): Promise<Exit> {
  const settings = operatorSettings();
  const panel = await WitnessPanel.open(settings.witnessPolicyFile);
  const guard = new ForkGuard(new LastCheckpointFile(settings.dataDir), panel);
  const { halt, cause } = await withDatabase(settings, async ({ sql }) => {
    const history = logHistoryOn(sql);
    return { halt: await history.halts.inForce(), cause: await guard.findCause(history) };
  });
  if (cause) throw new DoesNotHold(`Sealing stays halted, because the cause is still there. ${cause.why}`);
  if (halt) {
    await requireConsent(flags, "Resume sealing?", [
      `Sealing was halted at ${halt.haltedAt.toISOString()}: ${halt.why}`,
      ...(halt.checkpoint?.split("\n").map((line) => `  ${line}`) ?? []),
      "If this log did sign that history, sealing on signs a second one, which nothing can undo.",
    ]);
    await withDatabase(settings, ({ sql }) => logHistoryOn(sql).halts.lift());
  }
  report(flags, { lifted: halt?.why ?? null }, halt ? "The halt is lifted." : "Sealing is not halted.");
  return EXIT.ok;
}

/** With no `--yes`, only a yes on standard input goes ahead. */
async function requireConsent({ yes }: Flags, question: string, warning: string[]): Promise<void> {
  if (yes) return;
  mention(...warning, `${question} [y/N]`);
  const input = createInterface({ input: process.stdin });
  const { value = "" } = await input[Symbol.asyncIterator]().next();
  input.close();
  if (!/^y(es)?$/i.test(value.trim()))
    throw new InputError("bad_option", "Nothing was changed. Answer y, or add --yes.");
}
