import { statSync } from "node:fs";
import type { Hints } from "../core/base/checks.js";
import { InputError } from "../core/base/errors.js";
import { type JsonReading, readJson } from "../core/base/json.js";
import { looksLikeProof } from "../core/ots/codec.js";
import { isBundle } from "../core/records/bundle.js";
import { recognisedFormat } from "../core/records/kinds.js";
import { auditEntryOf } from "../render/audit.js";
import { documentOf } from "../verify/document.js";
import { inputsFrom } from "../verify/inputs.js";
import { type Verification, verifyFile } from "../verify/verify-file.js";
import { readInput } from "./input.js";
import { EXIT, type Exit, sayJson, saySummary } from "./output.js";
import { readInputs, type VerifyFlags } from "./verify-inputs.js";

const flagHints = ({ online }: VerifyFlags): Hints => ({
  logKey: "Give the log key that you had from the operator as --log-key.",
  keys: "Give --log-key to take the operator's word, or every key as --keys (with --keys-origin for an issuer's).",
  block: `Give it as --block {height}:HASH${online ? "" : ", or use --online"}.`,
  upgrade: "Run `chirograph ots upgrade` on it, or fetch it again.",
});

export async function verify(paths: string[], flags: VerifyFlags): Promise<Exit> {
  const [path = ""] = paths;
  const plain = await readInputs(flags);
  const inputs = inputsFrom(plain);
  const hints = flagHints(flags);
  const logKeys = inputs.logKeys.map(({ key }) => key);
  const online = flags.online
    ? (await import("./verify-online.js")).onlineFor(flags.logUrl, logKeys)
    : undefined;
  if (paths.length > 1 || statSync(path, { throwIfNoEntry: false })?.isDirectory())
    return (await import("./verify-many.js")).verifyMany(paths, flags, plain, { hints, online });

  const reading = readJson(await readInput(path));
  refuseMisuse(path, reading, flags);
  const verification = await verifyFile(reading, inputs, { hints, online });
  const { report, summary, pinnedFiles } = verification;
  const conduct = flags.conduct && report.files.filter(({ what }) => what === "conduct_record");
  if (flags.json) sayJson({ ...documentOf(path, verification), conduct });
  else if (!flags.quiet) saySummary(summary, about(path, verification));
  if (flags.extract || flags.csv || flags.html)
    await (await import("./verify-outputs.js")).saveForOne(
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
