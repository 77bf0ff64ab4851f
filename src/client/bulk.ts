// Filing many records with few requests.

import type { BulkLine } from "../core/api/documents.js";
import type { Recorder } from "../core/api/recorder.js";
import { counted } from "../core/base/display.js";
import { hasCode } from "../core/base/errors.js";
import { KINDS } from "../core/records/kinds.js";
import { type RetryOptions, retrying } from "../net/retry.js";
import { isParked, ServiceError, withRetries } from "./http-recorder.js";
import type { IdentifiedRecord } from "./records.js";

/** Well inside the service's 1,000 lines and 8 MiB, even with one more record of the largest size that can be read. */
const BATCH = { records: 250, bytes: 2 * 1024 * 1024 };

/**
 * Gives a batch at a time, in order: each item with its line of the answer, or with the error of reading its record.
 * Only one batch of records is in memory at once.
 */
export async function* submitInBulk<Item>(
  service: Recorder,
  items: readonly Item[],
  read: (item: Item) => Promise<IdentifiedRecord>,
  options: RetryOptions,
): AsyncGenerator<[Item, BulkLine | Error][]> {
  let [batch, bytes]: [[Item, IdentifiedRecord | Error][], number] = [[], 0];
  for (const [i, item] of items.entries()) {
    const record = await read(item).catch((error: Error) => error);
    batch.push([item, record]);
    if (!(record instanceof Error)) bytes += record.record.length;
    if (batch.length < BATCH.records && bytes < BATCH.bytes && i < items.length - 1) continue;
    const records = batch.flatMap(([, each]) => (each instanceof Error ? [] : each));
    const lines = await submitBatch(service, records, options);
    yield batch.map(([item, each]) => [item, each instanceof Error ? each : (lines.get(each) as BulkLine)]);
    [batch, bytes] = [[], 0];
  }
}

/** A record that the service asks to be sent later is sent again, for as long as some get through. */
async function submitBatch(
  service: Recorder,
  records: readonly IdentifiedRecord[],
  options: RetryOptions,
): Promise<Map<IdentifiedRecord, BulkLine>> {
  const answers = new Map<IdentifiedRecord, BulkLine>();
  const secondsToWait = (record: IdentifiedRecord) => {
    const line = answers.get(record);
    return line && !isParked(line) ? line.retry_after : undefined;
  };
  let waiting = records;

  async function sendWaiting(): Promise<void> {
    const sent = waiting;
    for (const kind of KINDS) {
      const ofKind = sent.filter((record) => record.kind === kind);
      const texts = ofKind.map(({ text }) => text);
      const lines = texts.length > 0 ? await withRetries(() => service.submitMany(kind, texts), options) : [];
      for (const [i, record] of ofKind.entries()) if (lines[i]) answers.set(record, lines[i]);
    }
    waiting = sent.filter((record) => secondsToWait(record) !== undefined);
    if (waiting.length < sent.length) return;
    const why = `The service cannot take ${counted(waiting.length, "record")} yet.`;
    const seconds = Math.max(1, ...waiting.map((record) => secondsToWait(record) ?? 0));
    throw new ServiceError(503, { error: "no_progress", why }, seconds);
  }

  const isStalled = (error: unknown) => hasCode(error, "no_progress");
  try {
    while (waiting.length > 0) await retrying(sendWaiting, { ...options, shouldRetry: isStalled });
  } catch (error) {
    if (!isStalled(error)) throw error;
  }
  return answers;
}
