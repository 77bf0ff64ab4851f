import type { Command } from "commander";
import { submitInBulk } from "../../client/bulk.js";
import { HttpRecorder } from "../../client/http-recorder.js";
import { isParked } from "../../client/retries.js";
import type { BulkLine } from "../../core/api/documents.js";
import { InputError } from "../../core/base/errors.js";
import type { RecordFacts } from "../../core/records/format.js";
import { type FileOutcome, FileReport, onlyFileIn, outcomeOfError, requireFiles } from "../each-file.js";
import {
  countArgument,
  exitsWith,
  folderArgument,
  onlyOnce,
  repeated,
  serverFlag,
  withJson,
} from "../flags.js";
import { type Exit, progressBar } from "../output.js";
import { asCommandError, clientFor, readRecord, retriesShown } from "../service-calls.js";
import {
  reasonsFor,
  type SubmitFlags,
  stageAwaited,
  submitOne,
  timedOut,
  timeLimitOf,
} from "../submit-one.js";
import { stageOf } from "./status.js";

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

/** Well inside the service's 1,000 lines and 8 MiB, even with one more record of the largest size that can be read. */
const BATCH = { records: 250, bytes: 2 * 1024 * 1024 };
const RECORD_FILES = /(?<!\.bundle)\.json$/i;

type Read = { file: string } & ({ record: RecordFacts } | { outcome: FileOutcome });

async function submit(paths: string[], flags: SubmitFlags): Promise<Exit> {
  const only = await onlyFileIn(paths);
  if (only !== undefined) return submitOne(only, flags);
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
        else if ("outcome" in read) report.add(read.file, read.outcome);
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
      batch.push({ file, outcome: outcomeOfError(error) });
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
