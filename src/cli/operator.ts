import { counted } from "../core/base/display.js";
import type { CheckResult } from "../server/operator/check.js";
import { readSettings, type Settings } from "../server/settings.js";
import { exitCleanlyOnSignals } from "./exit.js";
import { progressBar } from "./output.js";

/** How each of the operator's commands starts. */
export function operatorSettings(): Settings {
  exitCleanlyOnSignals();
  return readSettings(process.env);
}

export function withProgress<T>(
  label: string,
  work: (onProgress: (done: number, total: number) => void) => Promise<T>,
): Promise<T> {
  const bar = progressBar(label);
  return work(bar.update).finally(bar.end);
}

export const linesOfCheck = (result: CheckResult): string[] => [
  ...result.faults.map(({ row, why }) => `${row}: ${why}`),
  `Checked ${counted(result.filings, "filing")}, ${counted(result.entries, "log entry", "log entries")} and ${counted(result.batches, "batch", "batches")} (${result.anchored_batches} anchored): ${counted(result.fault_count, "fault")}.`,
  ...(result.halt ? [`The log is halted. ${result.halt}`] : []),
];
