import { filesAmong } from "../auditor/folder.js";
import type { Result } from "../core/base/checks.js";
import { counted, thousands } from "../core/base/display.js";
import { InputError } from "../core/base/errors.js";
import { outcomeOfError } from "./exit.js";
import { EXIT, type Exit, type JsonOption, say, sayJsonLine, sayResult } from "./output.js";

export interface FileOutcome {
  result: Result;
  /** One sentence, for people. */
  why: string;
  /** What `--json` gives for this file alone. */
  document: object;
}

/** Prints each outcome as it comes, and keeps the count. */
export class FileReport {
  readonly #counts = { ok: 0, failed: 0, unchecked: 0 };

  constructor(private readonly flags: JsonOption) {}

  /** An error says that the file could not be read or used, and names the file itself. */
  add(file: string, outcome: FileOutcome | Error): void {
    const { result, why, document } =
      outcome instanceof Error ? outcomeOfError(outcome) : { ...outcome, why: `${file}: ${outcome.why}` };
    this.#counts[result]++;
    if (this.flags.json) sayJsonLine({ file, ...document });
    else sayResult(result, why);
  }

  end(): Exit {
    const { ok, failed, unchecked } = this.#counts;
    const counts = Object.entries(this.#counts).map(([result, count]) => `${thousands(count)} ${result}`);
    if (!this.flags.json) say("", `${counted(ok + failed + unchecked, "file")}: ${counts.join(", ")}.`);
    return failed > 0 ? EXIT.failed : unchecked > 0 ? EXIT.unchecked : EXIT.ok;
  }
}

/** The files named, and those in the folders named whose names match. */
export async function requireFiles(paths: string[], pattern: RegExp): Promise<string[]> {
  const named = new Set(paths);
  const files = (await filesAmong(paths, "")).files.filter((file) => named.has(file) || pattern.test(file));
  if (files.length > 0) return files;
  throw new InputError("not_found", `There is no file that this command reads in ${paths.join(", ")}.`);
}

export async function eachFile(
  files: readonly string[],
  flags: JsonOption,
  work: (file: string) => Promise<FileOutcome>,
): Promise<Exit> {
  const report = new FileReport(flags);
  for (const file of files) report.add(file, await work(file).catch((error) => error));
  return report.end();
}
