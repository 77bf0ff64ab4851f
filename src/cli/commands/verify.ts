// This file is bundled into the command's entry point, so what only some runs need is imported when they need it.
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { Command } from "commander";
import type { FolderOptions } from "../../auditor/folder.js";
import type { OnlineOptions } from "../../auditor/online.js";
import { counted } from "../../core/base/display.js";
import { InputError } from "../../core/base/errors.js";
import { MAX_JSON_BYTES } from "../../core/base/json.js";
import { isKeyDocument, type LabelledKeys } from "../../core/records/key-files.js";
import { checkOutput, type Output, writeByHash } from "../../disk/output.js";
import { conclusionLines, fileLines, reportLines } from "../../render/terminal.js";
import { type AuditReport, auditOf } from "../../verify/audit.js";
import { type Hints, withFormatMembers, withHints } from "../../verify/report.js";
import {
  type ConfirmedBlock,
  type NamedContent,
  requireTrust,
  type Trust,
  type VerifyOptions,
} from "../../verify/trust.js";
import { examine } from "../../verify/verify.js";
import {
  blockFlag,
  countArgument,
  exitsWith,
  folderArgument,
  logKeyFlag,
  once,
  onlyOnce,
  policyFlag,
  repeated,
  timeArgument,
  withJson,
} from "../flags.js";
import { namedInput, onlyFileIn, readInput } from "../input.js";
import {
  EXIT,
  type Exit,
  type JsonOption,
  mention,
  sayJson,
  sayJsonLine,
  sayLines,
  withProgress,
  writeResult,
} from "../output.js";

interface Flags extends JsonOption {
  keys?: string[];
  keysOrigin?: string[];
  logKey?: string[];
  policy?: string;
  block?: ConfirmedBlock[];
  blocks?: string[];
  conduct?: string[];
  card?: string[];
  terms?: string[];
  file?: string[];
  measurerKey?: string[];
  now?: string;
  online?: boolean;
  logUrl?: string;
  recorderDomain?: string;
  anchoredBlock?: number;
  extract?: string;
  csv?: string;
  html?: string;
  quiet?: boolean;
}

const REPEATABLE = {
  "--keys <file>": "a key set, or one party's or issuer's key document",
  "--keys-origin <origin>": "where each key document came from, in the same order",
  "--measurer-key <key>": "a measurer whose pinned walks you trust to tie keys to domains",
  "--blocks <file>": "a list of blocks, one HEIGHT:HASH a line; --online adds to the first",
  "--conduct <file>": "a conduct record to compare with the pinned ones",
  "--card <file>": "an agent card to compare with the pinned ones",
  "--terms <file>": "a receipt's terms or an agreement's disclosure, to compare with its hash",
  "--file <file>": "a file to compare with those that a deal file says were delivered",
};

export function define(command: Command): void {
  withJson(command)
    .argument("<files...>")
    .addOption(logKeyFlag())
    .addOption(policyFlag())
    .addOption(blockFlag());
  for (const [flag, help] of Object.entries(REPEATABLE))
    command.option(flag, `${help}; repeatable`, repeated);
  command
    .option("--now <time>", "the time to judge expiry and agreed_at by", once(timeArgument))
    .option("--online", "fetch the parties' keys and handovers, and confirm the blocks that a file names")
    .option(
      "--log-url <url>",
      "with --online: prove that this live log extends the bundle's checkpoint, and ask it for other versions",
      onlyOnce,
    )
    .option("--recorder-domain <domain>", "report a v1 party under this domain", onlyOnce)
    .option(
      "--anchored-block <height>",
      "a block that you know the record is anchored in, for retired keys",
      once(countArgument),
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

const LABELS = { logKey: "--log-key", block: "--block", measurerKey: "--measurer-key" };

function hintsFor({ online }: Flags): Hints {
  const orOnline = online ? "" : ", or use --online";
  return {
    logKey: "Give the log key that you had from the operator as --log-key.",
    keys: `Give them as --keys (a key document with its --keys-origin)${orOnline}.`,
    block: `Give it as --block {height}:HASH${orOnline}.`,
    header: "Use `chirograph ots verify` for a timestamp proof.",
    file: "Use `chirograph ots verify` for a timestamp proof.",
    bundle: "Verify its bundle instead; `chirograph fetch` gets it.",
    upgrade: "Run `chirograph ots upgrade` on it, or fetch it again.",
  };
}

async function verify(paths: string[], flags: Flags): Promise<Exit> {
  if (flags.logUrl && !flags.online) throw new InputError("bad_option", "--log-url needs --online.");
  const { keys, blocks, conduct, card, terms, file, policy } = flags;
  const ownFiles = [keys, blocks, conduct, card, terms, file, policy].flatMap((given) => given ?? []);
  const reports = await reportsAskedFor(flags, [...paths, ...ownFiles]);
  // The auditor's own files are read first, so that a mistake in one is never blamed on a record.
  const options = await optionsFrom(flags);
  const trust = requireTrust(options, LABELS);
  const online = flags.online ? await onlineOptionsFrom(flags) : undefined;

  const only = await onlyFileIn(paths);
  const audit = await (only === undefined
    ? verifyMany(paths, { ...options, online, except: ownFiles }, flags)
    : verifyOne(only, trust, online, flags));
  for (const { path, output, write } of reports) await writeResult(path, await write(audit), output);
  return EXIT[audit.result];
}

async function verifyOne(path: string, trust: Trust, online: OnlineOptions | undefined, flags: Flags) {
  const evidence = await readInput(path);
  let verification = await examine(evidence, trust);
  if (online) {
    const { lookUp } = await import("../../auditor/online.js");
    trust.lookUps = await lookUp(verification.questions ?? [], trust, online);
    verification = await examine(evidence, trust);
  }
  const report = withHints(verification.report, hintsFor(flags));
  if (flags.json) sayJson({ file: path, ...withFormatMembers(report) });
  else if (!flags.quiet) sayLines(reportLines(report, [["file", path]]));
  if (flags.extract) {
    const { pinnedFiles = new Map() } = verification;
    await writeByHash(flags.extract, pinnedFiles);
    if (!flags.quiet) mention(`Wrote ${counted(pinnedFiles.size, "pinned file")} to ${flags.extract}.`);
  }
  return auditOf([{ file: path, ...verification }], [], trust);
}

async function verifyMany(paths: string[], options: VerifyOptions & FolderOptions, flags: Flags) {
  const { json, quiet, extract } = flags;
  if (flags.anchoredBlock !== undefined)
    throw new InputError("bad_option", "--anchored-block is about one record, so it takes one file.");
  const { verifyFiles } = await import("../../auditor/folder.js");
  if (extract) options.onPinnedFiles = (files) => writeByHash(extract, files);
  const audit = await withProgress("files", (onProgress) =>
    verifyFiles(paths, quiet ? options : { ...options, onProgress }),
  );

  const files = audit.files.map((report) => withHints(report, hintsFor(flags)));
  if (json) for (const report of files) sayJsonLine(withFormatMembers(report));
  else if (!quiet) sayLines(fileLines(files));
  const blocksHint = "Give them in --blocks FILE, as HEIGHT:HASH lines, or use --online";
  if (!quiet) sayLines(conclusionLines(audit, blocksHint), json ? process.stderr : process.stdout);
  if (files.length === 0)
    throw new InputError("not_found", `Nothing was checked: there is no .json file in ${paths.join(", ")}.`);
  return audit;
}

async function optionsFrom(flags: Flags): Promise<VerifyOptions> {
  const { logKey, policy, block = [], blocks = [], measurerKey, now, recorderDomain, anchoredBlock } = flags;
  // With --online, the first list is made if it is not there yet.
  const lists = blocks.filter((path, i) => !flags.online || i > 0 || path === "-" || existsSync(path));
  const files = {
    policy: policy === undefined ? undefined : await namedInput(policy),
    keys: await keyFiles(flags),
    block: [...block, ...(await Promise.all(lists.map(namedInput)))],
    conduct: await heldFiles(flags.conduct),
    card: await heldFiles(flags.card),
    terms: await heldFiles(flags.terms),
    file: await heldFiles(flags.file),
  };
  return { ...files, logKey, measurerKey, now, recorderDomain, anchoredBlock };
}

const heldFiles = (paths: string[] = []): Promise<NamedContent[]> =>
  Promise.all(
    paths.map(async (name) => {
      const hash = createHash("sha256");
      const content = await readInput(name, hash);
      return { name, content, sha256: content.length > MAX_JSON_BYTES ? hash.digest("hex") : undefined };
    }),
  );

/** A key set names its own URLs. Each key document takes the next --keys-origin. */
async function keyFiles({ keys = [], keysOrigin = [] }: Flags): Promise<LabelledKeys[]> {
  const origins = [...keysOrigin];
  const files = (await Promise.all(keys.map(namedInput))).map(({ name, content: document }) => {
    if (!isKeyDocument(document)) return { name, document };
    if (origins.length > 0) return { name, document, origin: origins.shift() };
    throw new InputError(
      "missing_origin",
      `${name}: This is a key document. Say where it came from with --keys-origin.`,
    );
  });
  if (origins.length === 0) return files;
  // A document that cannot be read has left its origin over, and is the mistake to report.
  requireTrust({ keys: files });
  throw new InputError(
    "bad_option",
    "--keys-origin says where a key document in --keys came from; give both. A key set takes no origin.",
  );
}

async function onlineOptionsFrom({ logUrl, blocks: [list] = [], quiet }: Flags): Promise<OnlineOptions> {
  const { blockKeeper } = await import("../../auditor/online.js");
  const warn = (why: string) => mention(`warning: could not keep the confirmed blocks: ${why}`);
  return {
    logUrl,
    onConfirmed: list === undefined || list === "-" ? undefined : blockKeeper(list, warn),
    onRetry: (why, seconds) => quiet || mention(`${why}. Waiting ${Math.ceil(seconds)} s.`),
  };
}

const REPORT_FORMATS = {
  async csv() {
    const { auditCsv, isAuditCsv } = await import("../../render/csv.js");
    const write = ({ files }: AuditReport) => auditCsv(files);
    return { what: "an earlier spreadsheet of results", isEarlier: isAuditCsv, write };
  },
  async html() {
    const { clientReport, isClientReport } = await import("../../render/html/client-report.js");
    const write = (audit: AuditReport) => clientReport(audit, new Date().toISOString());
    return { what: "an earlier report", isEarlier: isClientReport, write };
  },
};

/** Refuses a wrong name for --csv or --html before any file is verified. */
async function reportsAskedFor(flags: Flags, inputs: string[]) {
  const { csv, html, json, quiet } = flags;
  if (csv !== undefined && html !== undefined && resolve(csv) === resolve(html))
    throw new InputError("bad_option", "--csv and --html need a file each.");
  if ([csv, html].includes("-") && (json || !quiet))
    throw new InputError(
      "bad_option",
      "To write a report to standard output, add --quiet and leave out --json.",
    );
  const reports = [];
  for (const format of ["csv", "html"] as const) {
    const path = flags[format];
    if (path === undefined) continue;
    const { what, isEarlier, write } = await REPORT_FORMATS[format]();
    const output: Output = { inputs, replaces: { what, recognises: (content) => isEarlier(`${content}`) } };
    if (path !== "-") await checkOutput(path, output);
    reports.push({ path, output, write });
  }
  return reports;
}
