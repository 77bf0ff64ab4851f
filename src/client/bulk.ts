// Filing many records with few requests.

import { setTimeout as sleep } from "node:timers/promises";
import type { BulkLine } from "../core/api/documents.js";
import { counted } from "../core/base/display.js";
import type { RecordFacts } from "../core/records/format.js";
import { KINDS } from "../core/records/kinds.js";
import { PATIENCE_SECONDS, type RetryOptions } from "../net/retry.js";
import type { HttpRecorder } from "./http-recorder.js";
import { isParked, withRetries } from "./retries.js";

/**
 * Each record's line of the answer. A record that the service asks to be sent later is sent again, for as long as
 * some get through. The records must fit in one request.
 */
export async function submitInBulk(
  service: HttpRecorder,
  records: readonly RecordFacts[],
  options: RetryOptions,
): Promise<Map<RecordFacts, BulkLine>> {
  const { patienceSeconds = PATIENCE_SECONDS, onRetry, signal } = options;
  const answers = new Map<RecordFacts, BulkLine>();
  const secondsToWait = (record: RecordFacts) => {
    const line = answers.get(record);
    return line && !isParked(line) ? line.retry_after : undefined;
  };
  let [waiting, secondsInVain] = [records, 0];
  for (;;) {
    for (const kind of KINDS) {
      const ofKind = waiting.filter((record) => record.kind === kind);
      const texts = ofKind.map(({ text }) => text);
      const lines = texts.length > 0 ? await withRetries(() => service.submitMany(kind, texts), options) : [];
      for (const [i, record] of ofKind.entries()) if (lines[i]) answers.set(record, lines[i]);
    }
    const later = waiting.filter((record) => secondsToWait(record) !== undefined);
    const seconds = Math.max(1, ...later.map((record) => secondsToWait(record) ?? 0));
    secondsInVain = (later.length < waiting.length ? 0 : secondsInVain) + seconds;
    if (later.length === 0 || secondsInVain > patienceSeconds) return answers;
    onRetry?.(`The service cannot take ${counted(later.length, "record")} yet.`, seconds);
    await sleep(seconds * 1000, undefined, { signal });
    waiting = later;
  }
}
