import { resolve, sep } from "node:path";
import { counted } from "../core/base/display.js";
import { InputError } from "../core/base/errors.js";
import { withDatabase, withSnapshot } from "../server/operator/access.js";
import { type CheckResult, checkStore, withFaults } from "../server/operator/check.js";
import { checkAnchors } from "../server/operator/check-anchors.js";
import { exportAllRecords, exportStore } from "../server/operator/export.js";
import { readSettings, type Settings } from "../server/settings.js";
import { EXIT, type Exit, type JsonOption, progressBar, report } from "./output.js";
import { exitCleanlyOnSignals } from "./signals.js";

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
];

export async function check(flags: JsonOption & { online?: boolean }): Promise<Exit> {
  const settings = operatorSettings();
  const stored = await withProgress("rows", (onProgress) =>
    checkStore((read) => withSnapshot(settings, read), settings.dataDir, onProgress),
  );
  const blocks = flags.online
    ? await withProgress("blocks", (onProgress) =>
        withDatabase(settings, (database) => checkAnchors(database, settings, onProgress), {
          mayMigrate: false,
        }),
      )
    : undefined;
  const result = withFaults(stored, blocks?.faults ?? []);
  report(
    flags,
    {
      ...result,
      blocks: blocks && {
        checked: blocks.checked,
        unchecked: blocks.unchecked,
        why_unchecked: blocks.whyUnchecked,
      },
    },
    ...linesOfCheck(result),
    blocks
      ? `Compared ${counted(blocks.checked, "block")} with the Bitcoin source.`
      : "The anchors were not compared with the chain as it is today; --online does that.",
    ...(blocks?.unchecked
      ? [`${counted(blocks.unchecked, "block")} could not be compared: ${blocks.whyUnchecked}`]
      : []),
  );
  return result.fault_count > 0 ? EXIT.failed : blocks?.unchecked ? EXIT.unchecked : EXIT.ok;
}

export async function exportTo(folder: string, flags: JsonOption & { allRecords?: string }): Promise<Exit> {
  const { allRecords } = flags;
  if (allRecords && (resolve(allRecords) + sep).startsWith(resolve(folder) + sep))
    throw new InputError(
      "bad_option",
      `--all-records includes private records, so it must lie outside ${folder}, which is for publishing.`,
    );
  const result = await withProgress("entries", (onProgress) =>
    withSnapshot(operatorSettings(), async (sql) => ({
      ...(await exportStore(sql, folder, onProgress)),
      all_records: allRecords ? await exportAllRecords(sql, allRecords) : null,
    })),
  );
  const { unanchored_batches: unanchored, unsealed_records: unsealed } = result;
  report(
    flags,
    result,
    result.log_size === 0
      ? `The log has no checkpoint yet, so ${folder} has only its key.`
      : `Wrote a log of ${counted(result.log_size, "entry", "entries")}, ${counted(result.records, "public record")} and ${counted(result.pinned_files, "pinned file")} to ${folder}.`,
    ...(result.all_records === null
      ? []
      : [`Wrote all ${counted(result.all_records, "record")} to ${allRecords}. Do not publish that folder.`]),
    ...(unanchored + unsealed > 0
      ? [
          `Still to come: ${counted(unanchored, "batch", "batches")} with no block, ${counted(unsealed, "public record")} not sealed. Export again later.`,
        ]
      : []),
  );
  return EXIT.ok;
}
