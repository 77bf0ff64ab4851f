import { existsSync } from "node:fs";
import { stat } from "node:fs/promises";
import type { Command } from "commander";
import { fileUpgrader } from "../../auditor/upgrade.js";
import { InputError, naming } from "../../core/base/errors.js";
import { MAX_JSON_BYTES } from "../../core/base/json.js";
import type { HeaderSource } from "../../core/ots/block-header.js";
import { type DetachedProof, decodeProof } from "../../core/ots/codec.js";
import { HASHES } from "../../core/ots/operations.js";
import { askingOnce, headerSource } from "../../net/bitcoin.js";
import { readNetworkSettings } from "../../net/settings.js";
import { reportLines } from "../../render/terminal.js";
import { type Hints, withHints } from "../../verify/report.js";
import {
  givenHeaders,
  type OtsAttestation,
  type ProofReport,
  readOts,
  stampedRecordIn,
  verifyProof,
} from "../../verify/timestamp.js";
import { type ConfirmedBlock, requireTrust } from "../../verify/trust.js";
import { eachFile, requireFiles } from "../each-file.js";
import { asVerdict } from "../exit.js";
import { blockFlag, exitsWith, onlyOnce, repeated, subcommand } from "../flags.js";
import { hashFile, onlyFileIn, readInput } from "../input.js";
import { EXIT, type Exit, type JsonOption, mention, report, sayJson, sayLines } from "../output.js";

export function define(command: Command): void {
  subcommand(command, "info <file>", "show what a .ots claims, unchecked").action(info);
  subcommand(
    command,
    "upgrade <files...>",
    "complete or repair each .ots, bundle or deal file from the calendars; takes folders too",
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

/** A file that cannot be opened is a usage error, but a damaged proof does not hold. */
async function fromProofFile<T>(path: string, read: (bytes: Uint8Array) => T): Promise<T> {
  const bytes = await readInput(path);
  return asVerdict(() => naming(path, () => read(bytes)));
}

function describe(claim: OtsAttestation): string {
  if (claim.kind === "pending") return `pending  at ${claim.uri}`;
  if (claim.kind === "unknown") return `unknown  of type ${claim.tag}`;
  return `bitcoin  claims that block ${claim.height} has the Merkle root ${claim.merkle_root}`;
}

async function info(path: string, flags: JsonOption): Promise<void> {
  const content = await fromProofFile(path, readOts);
  report(
    flags,
    content,
    `${content.file_hash.padEnd(7)}  ${content.file_digest}`,
    ...content.attestations.map(describe),
    "These are the proof's own claims. `chirograph ots verify` checks them.",
  );
}

async function upgrade(paths: string[], flags: JsonOption): Promise<Exit> {
  if (paths.includes("-"))
    throw new InputError("bad_option", "`ots upgrade` replaces its file, so it cannot read standard input.");
  const upgradeFile = fileUpgrader();
  const path = await onlyFileIn(paths);
  if (path === undefined)
    return eachFile(await requireFiles(paths, /\.(ots|bundle\.json|deal\.json)$/i), flags, async (file) => {
      const document = await asVerdict(() => upgradeFile(file));
      return { ...document, document };
    });
  const found = await asVerdict(() => upgradeFile(path));
  const answers = found.calendars.map(({ uri, result, why }) => `${result.padEnd(9)}  ${uri}: ${why}`);
  report(flags, found, ...answers, `${path} ${found.changed ? "was upgraded" : "is unchanged"}.`, found.why);
  return EXIT[found.result];
}

interface VerifyFlags extends JsonOption {
  file?: string;
  canonical?: boolean;
  block?: ConfirmedBlock[];
  header?: string[];
}

const HINTS: Hints = {
  header: "With no network, give --block {height}:HASH and --header HEX.",
  upgrade: "Run `chirograph ots upgrade` on it.",
};

/** The headers that the flags ask for, and which of the blocks given no proof has needed so far. */
function headersFor({ block: blocks = [], header: headers = [] }: VerifyFlags) {
  if (headers.length > 0 && blocks.length === 0)
    throw new InputError("bad_option", "A header does not hold its height; also give --block HEIGHT:HASH.");
  const source =
    blocks.length > 0
      ? givenHeaders(
          requireTrust({ block: blocks, header: headers }, { block: "--block", header: "--header" }),
        )
      : askingOnce(headerSource(readNetworkSettings(process.env).bitcoin));
  const [claimed, used] = [new Set<number>(), new Set<number>()];
  const headerAt: HeaderSource = async (height) => {
    claimed.add(height);
    const header = await source(height);
    used.add(height);
    return header;
  };
  const unused = () =>
    blocks
      .filter(({ height }) => !used.has(height))
      .map(
        ({ height }) =>
          `Block ${height}: ${claimed.has(height) ? "it needs its --header too" : "no proof claims it"}.`,
      );
  return { headerAt, unused };
}

const fileBeside = (path: string) =>
  /\.ots$/i.test(path) && existsSync(path.slice(0, -4)) ? path.slice(0, -4) : undefined;

async function verifyAgainst(
  proof: DetachedProof,
  file: string | undefined,
  headerAt: HeaderSource,
  { canonical }: VerifyFlags,
): Promise<ProofReport> {
  if (file === undefined) return verifyProof(proof, undefined, headerAt);
  // A file of any size can be stamped, but only a small one can be a record. A pipe can be read only once.
  const found = file === "-" ? undefined : await stat(file);
  const content = found?.isFile() && found.size <= MAX_JSON_BYTES ? await readInput(file) : undefined;
  const digest = content ? HASHES[proof.hash].apply(content) : await hashFile(file, proof.hash);
  const record = content && stampedRecordIn(content, proof);
  if (record && canonical) return verifyProof(proof, HASHES[proof.hash].apply(record.record), headerAt);
  const report = await verifyProof(proof, digest, headerAt, content);
  if (record && report.checks.file.result === "failed") report.checks.file.why += " Or add --canonical.";
  return report;
}

async function verify(paths: string[], flags: VerifyFlags): Promise<Exit> {
  const { headerAt, unused } = headersFor(flags);
  const check = async (proof: string, file: string | undefined) =>
    withHints(await verifyAgainst(await fromProofFile(proof, decodeProof), file, headerAt, flags), HINTS);

  const path = await onlyFileIn(paths);
  if (path !== undefined) {
    const file = flags.file ?? fileBeside(path);
    const report = await check(path, file);
    const names = Object.entries({ proof: path, file: file ?? "not found; name it with --file" });
    if (flags.json) sayJson({ ...report, unused: unused() });
    else sayLines(reportLines({ ...report, unused: unused() }, names));
    return EXIT[report.verdict];
  }

  const exit = await eachFile(await requireFiles(paths, /\.ots$/i), flags, async (each) => {
    const report = await check(each, flags.file ?? fileBeside(each));
    const { file, time } = report.checks;
    const why = file.result !== "ok" && file.result === report.verdict ? file.why : time.why;
    return { result: report.verdict, why, document: report };
  });
  mention(...unused().map((input) => `Given, but not used: ${input}`));
  return exit;
}
