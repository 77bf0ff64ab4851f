import type { Command } from "commander";
import { counted } from "../../core/base/display.js";
import { exportLog } from "../../server/operator/export.js";
import { folderArgument, withJson } from "../flags.js";
import { operatorSettings } from "../operator.js";
import { type JsonOption, report, withProgress } from "../output.js";

export function define(command: Command): void {
  withJson(command)
    .argument("<folder>", "where to write them", folderArgument)
    .option("--all-records <folder>", "also write every record here, private ones too", folderArgument)
    .action(exportTo);
}

async function exportTo(folder: string, flags: JsonOption & { allRecords?: string }): Promise<void> {
  const { allRecords } = flags;
  const result = await withProgress("entries", (onProgress) =>
    exportLog(operatorSettings(), folder, allRecords, onProgress),
  );
  const { unanchored_batches: unanchored, unsealed_records: unsealed } = result;
  report(
    flags,
    result,
    result.log_size === 0
      ? `The log has no checkpoint yet, so ${folder} has only its key.`
      : `Wrote a log of ${counted(result.log_size, "entry", "entries")}, ${counted(result.records, "public record")} and ${counted(result.pinned_files, "pinned file")} to ${folder}.`,
    result.all_records !== null &&
      `Wrote all ${counted(result.all_records, "record")} to ${allRecords}. Do not publish that folder.`,
    unanchored + unsealed > 0 &&
      `Still to come: ${counted(unanchored, "batch", "batches")} with no block, ${counted(unsealed, "public record")} not sealed. Export again later.`,
  );
}
