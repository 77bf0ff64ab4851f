// This file is bundled into the command's entry point, so what only some runs need is imported when they need it.
import { appendFileSync, statSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { join, resolve } from "node:path";
import type { Command } from "commander";
import type { OnlineOptions } from "../../auditor/online.js";
import { counted, messageOf } from "../../core/base/display.js";
import { toHex } from "../../core/base/encoding.js";
import { InputError } from "../../core/base/errors.js";
import { MAX_JSON_BYTES } from "../../core/base/json.js";
import { isKeyDocument, type LabelledKeys } from "../../core/records/key-files.js";
import { checkOutput, sameContent, writeOutput } from "../../disk/output.js";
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
  onlyOnce,
  policyFlag,
  repeated,
  timeArgument,
  withJson,
} from "../flags.js";
import { readAndHash, readInput } from "../input.js";
import {
  EXIT,
  type Exit,
  type JsonOption,
  mention,
  progressBar,
  sayJson,
  sayJsonLine,
  sayLines,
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

export function define(command: Command): void {
  withJson(command)
    .argument("<files...>")
    .option("--keys <file>", "a key set, or one party's or issuer's key document; repeatable", repeated)
    .option(
      "--keys-origin <origin>",
      "where a key document came from; one for each, in the same order",
      repeated,
    )
    .option(
      "--measurer-key <key>",
      "a measurer whose pinned walks you trust to tie keys to domains; repeatable",
      repeated,
    )
    .addOption(logKeyFlag())
    .addOption(policyFlag())
    .addOption(blockFlag())
    .option("--blocks <file>", "a list of such blocks, one HEIGHT:HASH a line; --online adds to it", repeated)
    .option("--conduct <file>", "a conduct record to compare with the pinned ones; repeatable", repeated)
    .option("--card <file>", "an agent card to compare with the pinned ones; repeatable", repeated)
    .option(
      "--terms <file>",
      "a receipt's terms or an agreement's disclosure, to compare with its hash; repeatable",
      repeated,
    )
    .option(
      "--file <file>",
      "a file to compare with those that a deal file says were delivered; repeatable",
      repeated,
    )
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

/** Otherwise the last of two values would win, and the result would depend on their order. */
const once =
  <T>(parse: (text: string) => T) =>
  (text: string, earlier: T | undefined) =>
    parse(onlyOnce(text, earlier?.toString()));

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
  const ownFiles = [keys, blocks, conduct, card, terms, file, policy]
    .flat()
    .filter((path) => path !== undefined);
  const saveReports = await reportSaver([...paths, ...ownFiles], flags);
  // The auditor's own files are read first, so that a mistake in one is never blamed on a record.
  const options = await optionsFrom(flags);
  const trust = requireTrust(options, LABELS);
  const onRetry = (why: string, seconds: number) =>
    flags.quiet || mention(`${why}. Waiting ${Math.ceil(seconds)} s.`);
  const online = flags.online
    ? { logUrl: flags.logUrl, onConfirmed: await blockKeeper(flags), onRetry }
    : undefined;

  const [path = ""] = paths;
  const isOne = paths.length === 1 && !statSync(path, { throwIfNoEntry: false })?.isDirectory();
  const audit = await (isOne
    ? verifyOne(path, trust, online, flags)
    : verifyMany(paths, options, online, ownFiles, flags));
  await saveReports(audit);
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
    await extract(pinnedFiles, flags.extract);
    if (!flags.quiet) mention(`Wrote ${counted(pinnedFiles.size, "pinned file")} to ${flags.extract}.`);
  }
  return auditOf([{ file: path, ...verification }], [], trust);
}

async function verifyMany(
  paths: string[],
  options: VerifyOptions,
  online: OnlineOptions | undefined,
  except: string[],
  flags: Flags,
) {
  const { json, quiet, extract: folder } = flags;
  if (flags.anchoredBlock !== undefined)
    throw new InputError("bad_option", "--anchored-block is about one record, so it takes one file.");
  const { verifyFiles } = await import("../../auditor/folder.js");
  const bar = quiet ? undefined : progressBar("files");
  const onPinnedFiles = folder
    ? (files: ReadonlyMap<string, Uint8Array>) => extract(files, folder)
    : undefined;
  const audit = await verifyFiles(paths, {
    ...options,
    online,
    except,
    onPinnedFiles,
    onProgress: bar?.update,
  });
  bar?.end();

  const files = audit.files.map((report) => withHints(report, hintsFor(flags)));
  if (json) for (const report of files) sayJsonLine(withFormatMembers(report));
  else if (!quiet) sayLines(fileLines(files));
  const conclusion = conclusionLines(
    audit,
    "Give them in --blocks FILE, as HEIGHT:HASH lines, or use --online",
  );
  if (!quiet) sayLines(conclusion, json ? process.stderr : process.stdout);
  if (files.length === 0)
    throw new InputError("not_found", `Nothing was checked: there is no .json file in ${paths.join(", ")}.`);
  return audit;
}

const named = async (name: string): Promise<NamedContent> => ({ name, content: await readInput(name) });

const hashed = (paths: string[] = []): Promise<NamedContent[]> =>
  Promise.all(
    paths.map(async (name) => {
      const { start, sha256 } = await readAndHash(name);
      return { name, content: start, sha256: start.length > MAX_JSON_BYTES ? toHex(sha256) : undefined };
    }),
  );

async function optionsFrom(flags: Flags): Promise<VerifyOptions> {
  const { logKey, policy, block = [], blocks = [], now, recorderDomain, anchoredBlock, online } = flags;
  // With --online, the first list is made if it is not there yet.
  const lists = blocks.filter(
    (path, i) => !online || i > 0 || path === "-" || statSync(path, { throwIfNoEntry: false }),
  );
  return {
    logKey,
    policy: policy === undefined ? undefined : await named(policy),
    keys: await keyFiles(flags),
    block: [...block, ...(await Promise.all(lists.map(named)))],
    conduct: await hashed(flags.conduct),
    card: await hashed(flags.card),
    terms: await hashed(flags.terms),
    file: await hashed(flags.file),
    measurerKey: flags.measurerKey,
    now,
    recorderDomain,
    anchoredBlock,
  };
}

/** A key set names its own URLs. Each key document takes the next --keys-origin. */
async function keyFiles({ keys = [], keysOrigin = [] }: Flags): Promise<LabelledKeys[]> {
  const origins = [...keysOrigin];
  const files = (await Promise.all(keys.map(named))).map(({ name, content: document }) => {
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

/** Adds each block to the first --blocks file as it is confirmed, so that an audit which is cut short keeps them. */
async function blockKeeper({ blocks: [path] = [] }: Flags): Promise<OnlineOptions["onConfirmed"]> {
  if (path === undefined || path === "-" || statSync(path, { throwIfNoEntry: false })?.isFile() === false)
    return undefined;
  const held = await readInput(path).catch(() => undefined);
  let start = held?.length && held.at(-1) !== LINE_FEED ? "\n" : "";
  let isWritable = true;
  return ({ height, hash }) => {
    try {
      if (isWritable) appendFileSync(path, `${start}${height}:${hash}\n`);
      start = "";
    } catch (error) {
      isWritable = false;
      mention(`warning: could not keep the confirmed blocks: ${messageOf(error)}`);
    }
  };
}

const LINE_FEED = 0x0a;

/** Each is named by its hash, which the verifier has computed, so a bundle cannot choose a path. */
async function extract(files: ReadonlyMap<string, Uint8Array>, folder: string): Promise<void> {
  await mkdir(folder, { recursive: true });
  for (const [sha256, bytes] of files) await writeOutput(join(folder, sha256), bytes, sameContent(bytes));
}

/** Refuses a wrong name for --csv or --html before any file is verified. */
async function reportSaver(inputs: string[], { csv, html, json, quiet }: Flags) {
  if (csv !== undefined && html !== undefined && resolve(csv) === resolve(html))
    throw new InputError("bad_option", "--csv and --html need a file each.");
  if ([csv, html].includes("-") && (json || !quiet))
    throw new InputError(
      "bad_option",
      "To write a report to standard output, add --quiet and leave out --json.",
    );
  const savers: ((audit: AuditReport) => Promise<void>)[] = [];
  async function add(
    path: string,
    what: string,
    isEarlier: (text: string) => boolean,
    write: (audit: AuditReport) => string | Promise<string>,
  ) {
    const output = {
      inputs,
      replaces: { what, recognises: (content: Buffer) => isEarlier(content.toString()) },
    };
    if (path !== "-") await checkOutput(path, output);
    savers.push(async (audit) => writeResult(path, await write(audit), output));
  }
  if (csv !== undefined) {
    const { auditCsv, isAuditCsv } = await import("../../render/csv.js");
    await add(csv, "an earlier spreadsheet of results", isAuditCsv, ({ files }) => auditCsv(files));
  }
  if (html !== undefined) {
    const { clientReport, isClientReport } = await import("../../render/html/client-report.js");
    await add(html, "an earlier report", isClientReport, (audit) =>
      clientReport(audit, new Date().toISOString()),
    );
  }
  return async (audit: AuditReport) => {
    for (const save of savers) await save(audit);
  };
}
