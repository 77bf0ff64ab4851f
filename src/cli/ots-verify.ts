import { existsSync } from "node:fs";
import { stat } from "node:fs/promises";
import { InputError } from "../core/base/errors.js";
import { MAX_JSON_BYTES } from "../core/base/json.js";
import type { HeaderSource } from "../core/ots/block-header.js";
import { type DetachedProof, decodeProof } from "../core/ots/codec.js";
import { HASHES } from "../core/ots/operations.js";
import { askingOnce, headerSource } from "../net/bitcoin.js";
import { readNetworkSettings } from "../net/settings.js";
import { reportLines } from "../render/terminal.js";
import { type Hints, withHints } from "../verify/report.js";
import { givenHeaders, type ProofReport, stampedRecordIn, verifyProof } from "../verify/timestamp.js";
import { type ConfirmedBlock, requireTrust } from "../verify/trust.js";
import { eachFile, onlyFileIn, requireFiles } from "./each-file.js";
import { fromProofFile, hashFile, readInput } from "./input.js";
import { EXIT, type Exit, type JsonOption, mention, sayJson, sayLines } from "./output.js";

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

export async function verify(paths: string[], flags: VerifyFlags): Promise<Exit> {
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
