import { saveEvidence } from "../auditor/evidence-folder.js";
import type { ChirographClient, WaitOptions } from "../client/client.js";
import { pinnedBytes } from "../client/records.js";
import { ServiceError } from "../client/retries.js";
import type { ErrorDocument, StatusDocument } from "../core/api/documents.js";
import { InputError } from "../core/base/errors.js";
import { MAX_JSON_BYTES } from "../core/base/json.js";
import { sha256Hex } from "../core/base/platform.js";
import { type RecordFacts, sentencesOf } from "../core/records/format.js";
import { refusalsIn } from "../core/records/reports.js";
import { describeSaved } from "./commands/fetch.js";
import { describeStatus, exitOf, reportFailure, stageOf } from "./commands/status.js";
import { explain } from "./errors.js";
import { fromFile } from "./input.js";
import { EXIT, type Exit, mention, report } from "./output.js";
import { asCommandError, clientFor, readRecord, type ServerFlags } from "./service-calls.js";

export interface SubmitFlags extends ServerFlags {
  wait?: boolean;
  waitAnchored?: boolean;
  timeout?: number;
  attach?: string[];
  subscribe?: string;
  out?: string;
}

interface Attachment {
  path: string;
  bytes: Uint8Array;
}

export const stageAwaited = ({ wait, waitAnchored, out }: SubmitFlags): WaitOptions["until"] =>
  waitAnchored ? "anchored" : wait ? "stamped" : out === undefined ? undefined : "sealed";

export const timeLimitOf = ({ timeout }: SubmitFlags): AbortSignal | undefined =>
  timeout === undefined ? undefined : AbortSignal.timeout(Math.min(timeout * 1000, 2 ** 31 - 1));

export const timedOut = ({ timeout }: SubmitFlags): InputError =>
  new InputError(
    "not_ready",
    `There was no proof within ${timeout} seconds. Ask later with \`chirograph status\`, or submit again, which is always safe.`,
  );

export const reasonsFor = ({ report, why }: Pick<ErrorDocument, "report" | "why">): string[] =>
  report ? sentencesOf(refusalsIn(report)) : [why];

export async function submitOne(path: string, flags: SubmitFlags): Promise<Exit> {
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
  const isUnheard = flags.subscribe !== undefined && !subscription && !status.bitcoin;
  return isUnheard ? EXIT.unchecked : exitOf(status);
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
