import { statSync } from "node:fs";
import type { Command } from "commander";
import type { Hints } from "../../core/base/checks.js";
import { InputError } from "../../core/base/errors.js";
import { type JsonReading, readJson } from "../../core/base/json.js";
import { looksLikeProof } from "../../core/ots/codec.js";
import { isBundle } from "../../core/records/bundle.js";
import { recognisedFormat } from "../../core/records/kinds.js";
import { auditEntryOf } from "../../render/audit.js";
import { documentOf } from "../../verify/document.js";
import { inputsFrom } from "../../verify/inputs.js";
import { type Verification, verifyFile } from "../../verify/verify-file.js";
import {
  blockFlag,
  countArgument,
  exitsWith,
  folderArgument,
  logKeyFlag,
  onlyOnce,
  policyFlag,
  repeated,
  timeArgument,
  withJson,
} from "../flags.js";
import { readInput } from "../input.js";
import { EXIT, type Exit, sayJson, saySummary } from "../output.js";
import { readInputs, type VerifyFlags } from "../verify-inputs.js";

export function define(command: Command): void {
  withJson(command)
    .argument("<files...>")
    .option("--keys <file>", "a key set, or one party's or issuer's key document; repeatable", repeated)
    .option(
      "--keys-origin <origin>",
      "where a key document came from; one for each, in the same order",
      repeated,
    )
    .addOption(logKeyFlag())
    .addOption(policyFlag())
    .addOption(blockFlag())
    .option("--blocks <file>", "a list of such blocks, one HEIGHT:HASH a line", repeated)
    .option("--conduct <file>", "a conduct record to compare with the pinned ones; repeatable", repeated)
    .option("--card <file>", "an agent card to compare with the pinned ones; repeatable", repeated)
    .option(
      "--terms <file>",
      "a terms document to compare with a receipt's terms_digest; repeatable",
      repeated,
    )
    .option("--now <time>", "the time to judge expiry and agreed_at by", timeArgument)
    .option("--online", "fetch a record's keys, and confirm the blocks that a file names")
    .option(
      "--log-url <url>",
      "with --online: prove that this live log extends the bundle's checkpoint, and ask it for other versions",
      onlyOnce,
    )
    .option("--recorder-domain <domain>", "report a v1 party under this domain")
    .option(
      "--anchored-block <height>",
      "a block that you know the record is anchored in, for retired keys",
      countArgument,
    )
    .option(
      "--extract <folder>",
      "write the pinned files that a bundle holds here, each named by its hash",
      folderArgument,
    )
    .option("--csv <file>", "write a row for each file, for a spreadsheet")
    .option("--html <file>", "write a self-contained report, to print for a client")
    .option("--quiet", "print nothing; the exit status tells")
    .action(exitsWith(verify));
}

const flagHints = ({ online }: VerifyFlags): Hints => ({
  logKey: "Give the log key that you had from the operator as --log-key.",
  keys: "Give --log-key to take the operator's word, or every key as --keys (with --keys-origin for an issuer's).",
  block: `Give it as --block {height}:HASH${online ? "" : ", or use --online"}.`,
  upgrade: "Run `chirograph ots upgrade` on it, or fetch it again.",
});

async function verify(paths: string[], flags: VerifyFlags): Promise<Exit> {
  const [path = ""] = paths;
  if (flags.csv !== undefined || flags.html !== undefined)
    await (await import("../verify-outputs.js")).checkReportFiles(paths, flags);
  const plain = await readInputs(flags);
  const inputs = inputsFrom(plain);
  const hints = flagHints(flags);
  const logKeys = inputs.logKeys.map(({ key }) => key);
  const online = flags.online
    ? (await import("../verify-online.js")).onlineFor(flags.logUrl, logKeys)
    : undefined;
  if (paths.length > 1 || statSync(path, { throwIfNoEntry: false })?.isDirectory())
    return (await import("../verify-many.js")).verifyMany(paths, flags, plain, { hints, online });

  const reading = readJson(await readInput(path));
  refuseMisuse(path, reading, flags);
  const verification = await verifyFile(reading, inputs, { hints, online });
  const { report, summary, pinnedFiles } = verification;
  const conduct = flags.conduct && report.files.filter(({ what }) => what === "conduct_record");
  if (flags.json) sayJson({ ...documentOf(path, verification), conduct });
  else if (!flags.quiet) saySummary(summary, about(path, verification));
  if (flags.extract || flags.csv || flags.html)
    await (await import("../verify-outputs.js")).saveForOne(
      auditEntryOf(path, verification),
      pinnedFiles,
      plain,
      flags,
    );
  return EXIT[verification.verdict];
}

/** With one file, a flag that cannot apply is refused, so that its user never believes that it was checked. */
function refuseMisuse(path: string, reading: JsonReading, flags: VerifyFlags): void {
  if (looksLikeProof(reading.bytes))
    throw new InputError("wrong_kind", `${path} is an OpenTimestamps proof. Use \`chirograph ots verify\`.`);
  const format = reading.value && !isBundle(reading) && recognisedFormat(reading);
  if (!format) return;
  const hasNoBlock = (flags.block || flags.blocks) && !format.read(reading, {}).facts?.lowerBound;
  if (flags.logKey || flags.policy || flags.logUrl || flags.extract || hasNoBlock) {
    throw new InputError(
      "wrong_kind",
      `${path} is not a bundle, so it has no log entry, block or pinned file for --log-key, --policy, --log-url, --block or --extract.`,
    );
  }
}

/** What the verdict is about, so that a true answer on the wrong record is noticed. */
function about(path: string, { report, description }: Verification): string[] {
  const { parties = [], subject, price } = description ?? {};
  const rows = {
    file: path,
    address: description && report.canonical_sha256,
    parties: parties.map(({ name, role }) => `${name} (${role})`).join(" and "),
    terms: subject,
    amount: price && `${price.amount} ${price.currency}`,
  };
  return Object.entries(rows).flatMap(([label, value]) => (value ? `${label.padEnd(7)}  ${value}` : []));
}
