import type { Command } from "commander";
import { counted } from "../../core/base/display.js";
import { InputError } from "../../core/base/errors.js";
import { backUp, moveOut } from "../../server/operator/backup.js";
import { withJson } from "../flags.js";
import { operatorSettings } from "../operator.js";
import { type JsonOption, mention, report, withProgress } from "../output.js";

export function define(command: Command): void {
  withJson(command)
    .argument("<file>", "where to write it, or - for standard output")
    .option("--move", "retire this database, so that the log goes on by itself where the backup is restored")
    .action(backup);
}

async function backup(file: string, flags: JsonOption & { move?: boolean }): Promise<void> {
  const settings = operatorSettings();
  const isStreamed = file === "-";
  if (isStreamed && (flags.move || flags.json || process.stdout.isTTY))
    throw new InputError(
      "bad_option",
      "A backup goes to standard output only if that is redirected, and never with --move or --json. Name a file.",
    );
  const result = await withProgress("rows", (onProgress) =>
    flags.move
      ? moveOut(settings, file, onProgress)
      : backUp(settings, isStreamed ? process.stdout : file, onProgress),
  );
  const place = result.bytes === null ? "standard output" : `${file} (${counted(result.bytes, "byte")})`;
  const lines = [
    `Wrote ${counted(result.filings, "filing")} to ${place}. It holds private records, so keep it safe.`,
    `The log key is not in it. Back up ${settings.logKeyFile} separately.`,
    flags.move &&
      "This database is now retired. Restore the backup in one place only, and the log goes on there.",
  ];
  if (isStreamed) mention(...lines);
  else report(flags, result, ...lines);
}
