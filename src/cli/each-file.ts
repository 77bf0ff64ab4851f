// A command's work on several files: a line for each, and one bad file never stops the rest.
import { stat } from "node:fs/promises";
import { filesAmong } from "../auditor/folder.js";
import type { Check } from "../core/base/checks.js";
import { counted, thousands } from "../core/base/display.js";
import { InputError } from "../core/base/errors.js";
import { outcomeOfError } from "./exit.js";
import { EXIT, type Exit, type JsonOption, say, sayJsonLine, sayResult } from "./output.js";

export interface FileOutcome {
  result: Check["result"];
  /** One sentence, for people. */
  why: string;
  /** What `--json` gives for this file alone. */
  document: object;
}

/** Prints each outcome as it comes, and keeps the count. */
export class FileReport {
  readonly #counts = { ok: 0, failed: 0, unchecked: 0 };

  constructor(private readonly flags: JsonOption) {}

  add(file: string, outcome: FileOutcome): void {
    this.#print(file, { ...outcome, why: `${file}: ${outcome.why}` });
  }

  /** For a file that could not be read or used. Such an error names the file itself. */
  addUnusable(file: string, error: unknown): void {
    this.#print(file, outcomeOfError(error));
  }

  #print(file: string, { result, why, document }: FileOutcome): void {
    this.#counts[result]++;
    if (this.flags.json) sayJsonLine({ file, ...document });
    else sayResult(result, why);
  }

  end(): Exit {
    const { ok, failed, unchecked } = this.#counts;
    const total = counted(ok + failed + unchecked, "file");
    if (!this.flags.json)
      say(
        "",
        `${total}: ${thousands(ok)} ok, ${thousands(failed)} failed, ${thousands(unchecked)} unchecked.`,
      );
    return failed > 0 ? EXIT.failed : unchecked > 0 ? EXIT.unchecked : EXIT.ok;
  }
}

/** The path, if the user named just one file, and so expects the full output for one. */
export async function onlyFileIn([path, ...others]: string[]): Promise<string | undefined> {
  if (path === undefined || others.length > 0) return undefined;
  return (await stat(path).catch(() => undefined))?.isDirectory() ? undefined : path;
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
  for (const file of files)
    await work(file).then(
      (outcome) => report.add(file, outcome),
      (error) => report.addUnusable(file, error),
    );
  return report.end();
}
