import type { Command } from "commander";
import { counted, thousands } from "../../core/base/display.js";
import { InputError } from "../../core/base/errors.js";
import { continueLog, initLog, planRotation, resumeLog, rotateKey } from "../../server/operator/log.js";
import { doesNotHold } from "../exit.js";
import { subcommand } from "../flags.js";
import { confirm } from "../input.js";
import { operatorSettings } from "../operator.js";
import { type JsonOption, mention, report } from "../output.js";

export function define(command: Command): void {
  const asking = (name: string, summary: string) =>
    subcommand(command, name, summary).option("-y, --yes", "do not ask first");
  asking("continue", "go on after any halt, under a new origin; always safe")
    .option("--even-if-retired", "go on here although the log was moved away, since it was lost there")
    .action(continueUnderNewOrigin);
  asking("resume", "go on under the same origin, if this is the log's only and newest copy").action(resume);
  asking("rotate", "start a new key under the same origin and tree, even if the old one is lost")
    .option("--new-key <file>", "take this private key instead of making one")
    .option("--dry-run", "only print the verifier key of --new-key, for the witnesses to enrol")
    .action(rotate);
  asking("init", "start a new log with a key that you supplied").action(init);
}

type Flags = JsonOption & { yes?: boolean };

async function rotate(flags: Flags & { newKey?: string; dryRun?: boolean }): Promise<void> {
  const settings = operatorSettings();
  const { logKeyFile } = settings;
  if (flags.dryRun && !flags.newKey)
    throw new InputError(
      "bad_option",
      "--dry-run needs --new-key. Make one with: openssl genpkey -algorithm ed25519 -out FILE",
    );
  const rotation = await planRotation(settings, flags.newKey);
  const keys = { old_log_key: rotation.oldKey.text, log_key: rotation.newKey.text };
  if (flags.dryRun) return report(flags, keys, keys.log_key);

  await requireConsent(flags, "Replace the key?", [
    `The log's key ${keys.old_log_key}`,
    `will give way to ${rotation.isGenerated ? "a new one" : `the one in ${flags.newKey ?? logKeyFile}`}, and can never be used again.`,
    "Every witness must enrol the new key, and every auditor must confirm it.",
  ]);
  const { size, retiredFile } = await rotateKey(settings, rotation);
  report(
    flags,
    { ...keys, size, key_file: logKeyFile, retired_file: retiredFile },
    `The log has a new key, which takes over at ${counted(size, "entry", "entries")}.`,
    `New key  ${keys.log_key}`,
    `Old key  ${keys.old_log_key}`,
    `Back up ${logKeyFile} and the journal, and copy the key to each machine that does not share it.`,
    "Give the new key to the witnesses, and to auditors by some way other than this service.",
    retiredFile && `The file's old content is in ${retiredFile}. The service does not need it.`,
  );
}

async function continueUnderNewOrigin(flags: Flags & { evenIfRetired?: boolean }): Promise<void> {
  const settings = operatorSettings();
  await requireConsent(flags, "Go on under a new origin?", [
    "The log keeps its records and their proofs, and signs from now on under a new origin, with a new log key.",
    "Every witness must enrol the new key, and every auditor and party that pins the key must confirm it.",
  ]);
  const { oldKey, newKey, size, largestKnown, isGenerated, retiredFile } = await continueLog(settings, flags);
  const notice = [
    `On ${new Date().toISOString().slice(0, 10)} the log ${oldKey.origin} went on as ${newKey.origin}, with its first ${counted(size, "entry", "entries")}.`,
    `Old key  ${oldKey.text}`,
    `New key  ${newKey.text}`,
    largestKnown > size
      ? `The old origin had signed for at least ${thousands(largestKnown)}, so the later entries were lost.`
      : "Any entry that the old origin signed for after those was lost.",
    "Bundles that were issued still verify with the old key. If your record is no longer on file, keep its bundle and submit the record again.",
    "Auditors: give both keys to chirograph audit, each as a --log-key.",
  ];
  report(
    flags,
    {
      old_log_key: oldKey.text,
      log_key: newKey.text,
      origin: newKey.origin,
      size,
      retired_file: retiredFile,
      notice: notice.join("\n"),
    },
    `The log goes on. Its new key is ${newKey.text}`,
    isGenerated &&
      `It has a new private key. Back up ${settings.logKeyFile}, and copy it to each machine that does not share it.`,
    "Back up the journal, have the witnesses enrol the new key, and empty any cache in front of the service.",
    "Publish this notice by some way other than this service:",
    "",
    ...notice.map((line) => `  ${line}`),
  );
}

async function resume(flags: Flags): Promise<void> {
  const settings = operatorSettings();
  const attempt = async (lifts: boolean) => {
    const { objection, ...found } = await resumeLog(settings, { lifts });
    if (objection) throw doesNotHold(`The log stays halted. ${objection}`);
    return found;
  };
  const { halt, unanswered } = await attempt(flags.yes === true);
  if (unanswered.length > 0)
    mention(`warning: these witnesses did not say what they have seen: ${unanswered.join(", ")}.`);
  if (halt && !flags.yes) {
    await requireConsent(flags, "Is this the log's only and newest copy?", [
      halt.why,
      "If the log has signed more, or another copy can still sign, this leads to two histories, which nothing can undo.",
    ]);
    await attempt(true);
  }
  report(flags, { lifted: halt?.why ?? null }, halt ? "The halt is lifted." : "The log is not halted.");
}

async function init(flags: Flags): Promise<void> {
  const settings = operatorSettings();
  await requireConsent(flags, "Start a new log?", [
    `If the key in ${settings.logKeyFile} has signed under this origin before, this leads to two histories, which nothing can undo.`,
  ]);
  const { text } = await initLog(settings);
  report(flags, { log_key: text }, `Started a new log. Its key is ${text}`);
}

/** With no `--yes`, only a yes on standard input goes ahead. */
async function requireConsent({ yes }: Flags, question: string, warning: string[]): Promise<void> {
  if (yes) return;
  mention(...warning);
  if (!(await confirm(question)))
    throw new InputError("bad_option", "Nothing was changed. Answer y, or add --yes.");
}
