import type { Command } from "commander";
import { saveEvidence } from "../../auditor/evidence-folder.js";
import { submitInBulk } from "../../client/bulk.js";
import type { ChirographClient, WaitOptions } from "../../client/client.js";
import { HttpRecorder } from "../../client/http-recorder.js";
import { pinnedBytes } from "../../client/records.js";
import { isParked, ServiceError } from "../../client/retries.js";
import type { BulkLine, ErrorDocument, StatusDocument } from "../../core/api/documents.js";
import { InputError } from "../../core/base/errors.js";
import { MAX_JSON_BYTES } from "../../core/base/json.js";
import { sha256Hex } from "../../core/base/platform.js";
import { type RecordFacts, refusalsIn, sentencesOf } from "../../core/records/format.js";
import { type FileOutcome, FileReport, onlyFileIn, requireFiles } from "../each-file.js";
import { explain, outcomeOfError } from "../exit.js";
import {
  countArgument,
  exitsWith,
  folderArgument,
  onlyOnce,
  repeated,
  serverFlag,
  withJson,
} from "../flags.js";
import { fromFile } from "../input.js";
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
    .option(
      "-o, --out <folder>",
      "save its bundle here, which takes about a second",
      (text, earlier?: string) => onlyOnce(folderArgument(text), earlier),
    )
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

/** Well inside the service's 1,000 lines and 8 MiB, even with one more record of the largest size that can be read. */
const BATCH = { records: 250, bytes: 2 * 1024 * 1024 };
const RECORD_FILES = /(?<!\.bundle)\.json$/i;

type Read = { file: string } & ({ record: RecordFacts } | { error: unknown });

async function submit(paths: string[], flags: SubmitFlags): Promise<Exit> {
  const only = await onlyFileIn(paths);
  return only === undefined ? submitMany(paths, flags) : submitOne(only, flags);
}

async function submitMany(paths: string[], flags: SubmitFlags): Promise<Exit> {
  if (flags.attach || flags.subscribe !== undefined || flags.out !== undefined)
    throw new InputError(
      "bad_option",
      "--attach, --subscribe and --out are about one record, so they take one file.",
    );
  const files = await requireFiles(paths, RECORD_FILES);
  const signal = timeLimitOf(flags);
  const service = new HttpRecorder(flags.server, { signal });
  const [report, bar, until] = [new FileReport(flags), progressBar("files"), stageAwaited(flags)];
  const awaited: { file: string; address: string }[] = [];
  let done = 0;
  try {
    for await (const batch of batchesOf(files)) {
      const records = batch.flatMap((read) => ("record" in read ? [read.record] : []));
      const lines = await submitInBulk(service, records, retriesShown(signal));
      bar.end();
      for (const read of batch) {
        const line = "record" in read ? lines.get(read.record) : undefined;
        const address = line && (line.http_status < 300 || isParked(line)) && line.canonical_sha256;
        if (until && address) awaited.push({ file: read.file, address });
        else if (line) report.add(read.file, outcomeOf(line));
        else if ("error" in read) report.addUnusable(read.file, read.error);
      }
      done += batch.length;
      bar.update(done, files.length);
    }
  } catch (error) {
    throw signal?.aborted ? timedOut(flags) : asCommandError(error);
  } finally {
    bar.end();
  }

  // Only once all are filed, so that they share their stamps.
  const client = clientFor(flags.server, signal);
  for (const { file, address } of awaited) {
    const outcome = await client.waitForProof(address, { until }).then(
      (status): FileOutcome => ({
        result: "ok",
        why: `${status.canonical_sha256}, ${stageOf(status)}`,
        document: status,
      }),
      (error) => outcomeOfError(signal?.aborted ? timedOut(flags) : asCommandError(error)),
    );
    report.add(file, outcome);
  }
  return report.end();
}

async function* batchesOf(files: string[]): AsyncGenerator<Read[]> {
  let [batch, bytes]: [Read[], number] = [[], 0];
  for (const file of files) {
    try {
      const record = await readRecord(file);
      batch.push({ file, record });
      bytes += record.record.length;
    } catch (error) {
      batch.push({ file, error });
    }
    if (batch.length < BATCH.records && bytes < BATCH.bytes) continue;
    yield batch;
    [batch, bytes] = [[], 0];
  }
  yield batch;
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

interface Attachment {
  path: string;
  bytes: Uint8Array;
}

const stageAwaited = ({ wait, waitAnchored, out }: SubmitFlags): WaitOptions["until"] =>
  waitAnchored ? "anchored" : wait ? "stamped" : out === undefined ? undefined : "sealed";

const timeLimitOf = ({ timeout }: SubmitFlags): AbortSignal | undefined =>
  timeout === undefined ? undefined : AbortSignal.timeout(Math.min(timeout * 1000, 2 ** 31 - 1));

const timedOut = ({ timeout }: SubmitFlags): InputError =>
  new InputError(
    "not_ready",
    `There was no proof within ${timeout} seconds. Ask later with \`chirograph status\`, or submit again, which is always safe.`,
  );

const reasonsFor = ({ report, why }: Pick<ErrorDocument, "report" | "why">): string[] =>
  report ? sentencesOf(refusalsIn(report)) : [why];

async function submitOne(path: string, flags: SubmitFlags): Promise<Exit> {
  const record = await readRecord(path);
  // Before anything is sent, so that a wrong file costs nothing.
  const files = await Promise.all((flags.attach ?? []).map((file) => readAttachment(file, record)));
  const signal = timeLimitOf(flags);
  try {
    return await fileAndReport(clientFor(flags.server, signal), record, files, flags);
  } catch (error) {
    if (signal?.aborted) throw timedOut(flags);
    if (!(error instanceof ServiceError) || !error.document.report) return reportFailure(flags, error);
    report(
      flags,
      error.document,
      `${path} was refused:`,
      ...reasonsFor(error.document).map((reason) => `  ${reason}`),
    );
    return EXIT.failed;
  }
}

const readAttachment = (path: string, record: RecordFacts) =>
  fromFile(path, (bytes) => {
    if (bytes.length > MAX_JSON_BYTES)
      throw new InputError("too_large", "It is far over the 1 MiB that a service keeps of a file.");
    return { path, bytes: pinnedBytes(record, bytes) };
  });

async function fileAndReport(
  client: ChirographClient,
  record: RecordFacts,
  files: Attachment[],
  flags: SubmitFlags,
): Promise<Exit> {
  const until = stageAwaited(flags);
  const onStatus = stagesShown();
  const first = await client.submit(record.text, { waitSeconds: until === "sealed" ? 10 : undefined });
  const hasMoreToSend = files.length > 0 || flags.subscribe !== undefined;
  if (!first.filed_at && !until) {
    const unsent =
      "Files and subscriptions can be added only once it is filed. Submit it again then, or add --wait.";
    report(flags, first, ...describeStatus(first), ...(hasMoreToSend ? [unsent] : []));
    return exitOf(first);
  }
  if (!first.filed_at) await client.waitForProof(first.canonical_sha256, { until: "sealed", onStatus });
  // A record that was parked may have ended as a duplicate, whose first filing only a POST shows.
  const filed = first.filed_at ? first : await client.submit(record.text);
  const { canonical_sha256: address, record_canonical: text = record.text } = filed;

  for (const { path, bytes } of files) await client.attach(text, bytes).catch(notAttached(path));
  const subscription =
    flags.subscribe === undefined ? undefined : await subscribe(client, address, flags.subscribe, text);
  const secret = subscription
    ? [`secret   ${subscription.secret}  (it signs the webhooks, and is shown only now)`]
    : [];
  // The wait may be interrupted, and the secret cannot be asked for again.
  if (until) mention(...secret);
  const status = until ? await client.waitForProof(address, { until, onStatus }) : nowHolding(filed, files);
  const saved =
    flags.out === undefined
      ? undefined
      : await saveEvidence(await client.fetchEvidence(address, { record: text }), flags.out);
  report(
    flags,
    { ...status, subscription, saved },
    ...(first.dedup
      ? ["It was already on file. This is the first filing, whose bytes the proof covers."]
      : []),
    ...describeStatus(status),
    ...secret,
    ...(saved ? ["", ...describeSaved(saved)] : []),
  );
  const hasSubscriptionFailed = flags.subscribe !== undefined && !subscription && !status.bitcoin;
  return hasSubscriptionFailed ? EXIT.unchecked : exitOf(status);
}

function nowHolding(status: StatusDocument, files: Attachment[]): StatusDocument {
  const attached = files.map(({ bytes }) => sha256Hex(bytes));
  return {
    ...status,
    pinned: status.pinned?.map((pin) => ({ ...pin, held: pin.held || attached.includes(pin.sha256) })),
  };
}

function stagesShown(): (status: StatusDocument) => void {
  let shown = "";
  return (status) => {
    if (stageOf(status) !== shown) mention(`... ${stageOf(status)}`);
    shown = stageOf(status);
  };
}

const notAttached = (path: string) => (error: unknown) => {
  throw new InputError(
    "refused",
    `The record is filed, but ${path} was not stored. ${explain(asCommandError(error))}`,
  );
};

/** The record is filed either way, and its status can always be polled. */
const subscribe = (client: ChirographClient, address: string, url: string, record: string) =>
  client.subscribe(address, url, record).catch((error) => {
    if (!(error instanceof ServiceError)) throw error;
    mention(
      `warning: could not subscribe. ${error.message} Poll with --wait-anchored or \`chirograph status\`.`,
    );
    return undefined;
  });
