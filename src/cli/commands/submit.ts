import type { Command } from "commander";
import { saveEvidence } from "../../auditor/evidence-folder.js";
import { submitInBulk } from "../../client/bulk.js";
import type { WaitOptions } from "../../client/client.js";
import { HttpRecorder, isParked, ServiceError } from "../../client/http-recorder.js";
import { pinnedBytes } from "../../client/records.js";
import type { BulkLine, ErrorDocument, StatusDocument } from "../../core/api/documents.js";
import { ChirographError, InputError } from "../../core/base/errors.js";
import { MAX_JSON_BYTES } from "../../core/base/json.js";
import { sha256Hex } from "../../core/base/platform.js";
import { refusalsIn, sentencesOf } from "../../core/records/format.js";
import { type FileOutcome, FileReport, requireFiles } from "../each-file.js";
import { explain, outcomeOfError } from "../exit.js";
import {
  countArgument,
  exitsWith,
  folderArgument,
  once,
  onlyOnce,
  repeated,
  serverFlag,
  withJson,
} from "../flags.js";
import { fromFile, onlyFileIn } from "../input.js";
import { EXIT, type Exit, mention, progressBar, report } from "../output.js";
import { asCommandError, clientFor, readRecord, retriesShown, type ServerFlags } from "../service-calls.js";
import { describeSaved } from "./fetch.js";
import { describeStatus, exitOf, reportFailure, stageOf } from "./status.js";

export function define(command: Command): void {
  withJson(command)
    .argument("<records...>")
    .addOption(serverFlag())
    .option(
      "--attach <file>",
      "a conduct record, agent card or terms that the record pins; repeatable",
      repeated,
    )
    .option("-o, --out <folder>", "save its bundle here, which takes about a second", once(folderArgument))
    .option("--subscribe <url>", "have a webhook sent here when it is anchored", onlyOnce)
    .option("--wait", "wait until there is a pending proof, which takes up to a minute")
    .option("--wait-anchored", "wait until the proof reaches a block, which takes hours")
    .option("--timeout <seconds>", "give up waiting after this long", countArgument)
    .action(exitsWith(submit));
}

interface SubmitFlags extends ServerFlags {
  wait?: boolean;
  waitAnchored?: boolean;
  timeout?: number;
  attach?: string[];
  subscribe?: string;
  out?: string;
}

/** The flags, and what follows from them. */
interface Call extends SubmitFlags {
  until: WaitOptions["until"];
  signal: AbortSignal | undefined;
  inOwnWords(error: unknown): unknown;
}

const RECORD_FILES = /(?<!\.bundle)\.json$/i;

async function submit(paths: string[], flags: SubmitFlags): Promise<Exit> {
  const only = await onlyFileIn(paths);
  // Before anything is sent, so that a wrong file costs nothing.
  const filing = only === undefined ? undefined : await readFiling(only, flags);
  const { timeout } = flags;
  const signal =
    timeout === undefined ? undefined : AbortSignal.timeout(Math.min(timeout * 1000, 2 ** 31 - 1));
  const late = `There was no proof within ${timeout} seconds. Ask later with \`chirograph status\`, or submit again, which is always safe.`;
  const call: Call = {
    ...flags,
    signal,
    until: flags.waitAnchored ? "anchored" : flags.wait ? "stamped" : flags.out ? "sealed" : undefined,
    inOwnWords: (error) =>
      signal?.aborted && !(error instanceof ChirographError)
        ? new InputError("not_ready", late)
        : asCommandError(error),
  };
  try {
    return await (filing ? submitOne(filing, call) : submitMany(paths, call));
  } catch (error) {
    if (!(error instanceof ServiceError)) throw call.inOwnWords(error);
    if (!error.document.report) return reportFailure(flags, error);
    const reasons = reasonsFor(error.document).map((reason) => `  ${reason}`);
    report(flags, error.document, `${only} was refused:`, ...reasons);
    return EXIT.failed;
  }
}

async function submitMany(paths: string[], call: Call): Promise<Exit> {
  const { server, signal, until } = call;
  if (call.attach || call.subscribe !== undefined || call.out !== undefined)
    throw new InputError(
      "bad_option",
      "--attach, --subscribe and --out are about one record, so they take one file.",
    );
  const files = await requireFiles(paths, RECORD_FILES);
  const batches = submitInBulk(new HttpRecorder(server, { signal }), files, readRecord, retriesShown(signal));
  const [report, bar] = [new FileReport(call), progressBar("files")];
  const awaited = new Map<string, string>();
  let done = 0;
  try {
    for await (const batch of batches) {
      bar.end();
      for (const [file, line] of batch) {
        if (line instanceof Error) report.add(file, line);
        else if (until && line.canonical_sha256 && (line.http_status < 300 || isParked(line)))
          awaited.set(file, line.canonical_sha256);
        else report.add(file, outcomeOf(line));
      }
      done += batch.length;
      bar.update(done, files.length);
    }
  } finally {
    bar.end();
  }

  // Only once all are filed, so that they share their stamps.
  const client = clientFor(server, signal);
  for (const [file, address] of awaited) {
    try {
      const status = await client.waitForProof(address, { until });
      report.add(file, {
        result: "ok",
        why: `${status.canonical_sha256}, ${stageOf(status)}`,
        document: status,
      });
    } catch (error) {
      report.add(file, outcomeOfError(call.inOwnWords(error)));
    }
  }
  return report.end();
}

const VERDICT_STATUSES = [410, 413, 422];

function outcomeOf(line: BulkLine): FileOutcome {
  const { http_status, canonical_sha256, error = "", why = "" } = line;
  if (http_status < 300) {
    const filed = http_status === 201 ? "filed as" : "already on file as";
    return { result: "ok", why: `${filed} ${canonical_sha256}`, document: line };
  }
  return {
    result: VERDICT_STATUSES.includes(http_status) ? "failed" : "unchecked",
    why: `${line.status ?? error}: ${reasonsFor({ ...line, why }).join(" ")}`,
    document: line,
  };
}

const reasonsFor = ({ report, why }: Pick<ErrorDocument, "report" | "why">): string[] =>
  report ? sentencesOf(refusalsIn(report)) : [why];

type Filing = Awaited<ReturnType<typeof readFiling>>;

async function readFiling(recordPath: string, { attach = [] }: SubmitFlags) {
  const record = await readRecord(recordPath);
  const readAttachment = (path: string) =>
    fromFile(path, (bytes) => {
      if (bytes.length <= MAX_JSON_BYTES) return { path, bytes: pinnedBytes(record, bytes) };
      throw new InputError("too_large", "It is far over the 1 MiB that a service keeps of a file.");
    });
  return { record, files: await Promise.all(attach.map(readAttachment)) };
}

async function submitOne({ record, files }: Filing, call: Call): Promise<Exit> {
  const { until, subscribe: webhook, out } = call;
  const client = clientFor(call.server, call.signal);
  const onStatus = stagesShown();
  const first = await client.submit(record.text, { waitSeconds: until === "sealed" ? 10 : undefined });
  if (!first.filed_at && !until) {
    const unsent =
      "Files and subscriptions can be added only once it is filed. Submit it again then, or add --wait.";
    report(call, first, ...describeStatus(first), (files.length > 0 || webhook !== undefined) && unsent);
    return exitOf(first);
  }
  if (!first.filed_at) await client.waitForProof(first.canonical_sha256, { until: "sealed", onStatus });
  // A record that was parked may have ended as a duplicate, whose first filing only a POST shows.
  const filed = first.filed_at ? first : await client.submit(record.text);
  const { canonical_sha256: address, record_canonical: text = record.text } = filed;

  for (const { path, bytes } of files) {
    await client.attach(text, bytes).catch((error) => {
      const why = explain(asCommandError(error));
      throw new InputError("refused", `The record is filed, but ${path} was not stored. ${why}`);
    });
    for (const pin of filed.pinned ?? []) pin.held ||= pin.sha256 === sha256Hex(bytes);
  }
  const subscription =
    webhook === undefined ? undefined : await client.subscribe(address, webhook, text).catch(warnOfRefusal);
  const secret =
    subscription && `secret   ${subscription.secret}  (it signs the webhooks, and is shown only now)`;
  // The wait may be interrupted, and the secret cannot be asked for again.
  if (until) mention(secret);
  const status = until ? await client.waitForProof(address, { until, onStatus }) : filed;
  const saved = out
    ? await saveEvidence(await client.fetchEvidence(address, { record: text }), out)
    : undefined;
  report(
    call,
    { ...status, subscription, saved },
    first.dedup && "It was already on file. This is the first filing, whose bytes the proof covers.",
    ...describeStatus(status),
    secret,
    ...(saved ? ["", ...describeSaved(saved)] : []),
  );
  const hasSubscriptionFailed = webhook !== undefined && !subscription && !status.bitcoin;
  return hasSubscriptionFailed ? EXIT.unchecked : exitOf(status);
}

function stagesShown(): (status: StatusDocument) => void {
  let shown = "";
  return (status) => {
    if (stageOf(status) !== shown) mention(`... ${stageOf(status)}`);
    shown = stageOf(status);
  };
}

/** The record is filed either way, and its status can always be polled. */
function warnOfRefusal(error: unknown): undefined {
  if (!(error instanceof ServiceError)) throw error;
  mention(
    `warning: could not subscribe. ${error.message} Poll with --wait-anchored or \`chirograph status\`.`,
  );
}
