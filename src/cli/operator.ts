import { constants } from "node:os";
import { counted } from "../core/base/display.js";
import type { CheckResult } from "../server/operator/check.js";
import { readSettings, type Settings } from "../server/settings.js";
import type { OptionalLine } from "./output.js";

/** How each of the operator's commands starts. */
export function operatorSettings(): Settings {
  // Left to itself, a signal skips the handlers of "exit", which remove temporary files.
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"] as const)
    process.on(signal, () => process.exit(128 + constants.signals[signal]));
  return readSettings(process.env);
}

export const linesOfCheck = (result: CheckResult): OptionalLine[] => [
  ...result.faults.map(({ row, why }) => `${row}: ${why}`),
  `Checked ${counted(result.filings, "filing")}, ${counted(result.entries, "log entry", "log entries")} and ${counted(result.batches, "batch", "batches")} (${result.anchored_batches} anchored): ${counted(result.fault_count, "fault")}.`,
  result.halt && `The log is halted. ${result.halt}`,
];
