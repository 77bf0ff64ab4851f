import type { Command } from "commander";
import { fileUpgrader } from "../../auditor/upgrade.js";
import { InputError } from "../../core/base/errors.js";
import { type OtsAttestation, readOts } from "../../verify/timestamp.js";
import { eachFile, onlyFileIn, requireFiles } from "../each-file.js";
import { asVerdict } from "../errors.js";
import { blockFlag, exitsWith, onlyOnce, repeated, subcommand } from "../flags.js";
import { fromProofFile } from "../input.js";
import { verify } from "../ots-verify.js";
import { EXIT, type Exit, type JsonOption, report } from "../output.js";

export function define(command: Command): void {
  subcommand(command, "info <file>", "show what a .ots claims, unchecked").action(exitsWith(info));
  subcommand(
    command,
    "upgrade <files...>",
    "complete or repair each .ots or bundle from the calendars; takes folders too",
  ).action(exitsWith(upgrade));
  subcommand(
    command,
    "verify <proofs...>",
    "check each .ots against its file and its block; takes folders too",
  )
    .option("-f, --file <file>", "the stamped file (default: the proof's name without .ots)", onlyOnce)
    .option("--canonical", "check a record's canonical form, however its file is laid out")
    .option("--online", "ask the Bitcoin source for the header; the default")
    .addOption(blockFlag().conflicts("online"))
    .option(
      "--header <hex>",
      "with --block: that block's header, for use with no network; repeatable",
      repeated,
    )
    .action(exitsWith(verify));
}

function describe(claim: OtsAttestation): string {
  if (claim.kind === "pending") return `pending  at ${claim.uri}`;
  if (claim.kind === "unknown") return `unknown  of type ${claim.tag}`;
  return `bitcoin  claims that block ${claim.height} has the Merkle root ${claim.merkle_root}`;
}

async function info(path: string, flags: JsonOption): Promise<Exit> {
  const content = await fromProofFile(path, readOts);
  report(
    flags,
    content,
    `${content.file_hash.padEnd(7)}  ${content.file_digest}`,
    ...content.attestations.map(describe),
    "These are the proof's own claims. `chirograph ots verify` checks them.",
  );
  return EXIT.ok;
}

async function upgrade(paths: string[], flags: JsonOption): Promise<Exit> {
  if (paths.includes("-"))
    throw new InputError("bad_option", "`ots upgrade` replaces its file, so it cannot read standard input.");
  const upgradeFile = fileUpgrader();
  const path = await onlyFileIn(paths);
  if (path === undefined)
    return eachFile(await requireFiles(paths, /\.(ots|bundle\.json)$/i), flags, async (file) => {
      const document = await asVerdict(() => upgradeFile(file));
      return { ...document, document };
    });
  const found = await asVerdict(() => upgradeFile(path));
  const answers = found.calendars.map(({ uri, result, why }) => `${result.padEnd(9)}  ${uri}: ${why}`);
  report(flags, found, ...answers, `${path} ${found.changed ? "was upgraded" : "is unchanged"}.`, found.why);
  return EXIT[found.result];
}
