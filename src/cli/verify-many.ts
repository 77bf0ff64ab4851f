import { once } from "node:events";
import { counted, printableJson } from "../core/base/display.js";
import { InputError } from "../core/base/errors.js";
import { Audit, type AuditResult } from "../render/audit.js";
import type { SetFinding } from "../verify/comparison.js";
import { inputsFrom, type PlainInputs } from "../verify/inputs.js";
import type { FrontEnd } from "../verify/verify-file.js";
import { filesAmong } from "./folders.js";
import { EXIT, type Exit, mention, progressBar, say, sayResult } from "./output.js";
import type { VerifyFlags } from "./verify-inputs.js";
import { extract, saveReports } from "./verify-outputs.js";
import { verifiedOnThreads } from "./verify-threads.js";

export async function verifyMany(
  paths: string[],
  flags: VerifyFlags,
  inputs: PlainInputs,
  { hints, online }: FrontEnd,
): Promise<Exit> {
  if (flags.anchoredBlock !== undefined)
    throw new InputError("bad_option", "--anchored-block is about one record, so it takes one file.");
  const ownFiles = [flags.keys, flags.conduct, flags.card, flags.terms].flatMap((list) => list ?? []);
  const { files, skipped } = await filesAmong(paths, /\.json$/i, ownFiles);
  if (files.length === 0)
    throw new InputError("not_found", `Nothing was checked: there is no .json file in ${paths.join(", ")}.`);

  const audit = new Audit(inputsFrom(inputs));
  const bar = flags.quiet || (flags.json && process.stdout.isTTY) ? undefined : progressBar("files");
  const assignment = {
    inputs,
    hints,
    wantsDocuments: flags.json === true,
    wantsPinnedFiles: flags.extract !== undefined,
  };
  let done = 0;
  for await (const { entry, document, pinnedFiles } of verifiedOnThreads(files, assignment, online)) {
    const findings = audit.add(entry);
    if (flags.json && document) await sayLine(document, findings);
    if (flags.extract && pinnedFiles) await extract(pinnedFiles, flags.extract);
    bar?.update(++done, files.length);
  }
  bar?.end();

  const result = audit.result();
  const skippedLines =
    skipped > 0 ? [`Not looked at, because only .json files are: ${counted(skipped, "other file")}.`] : [];
  if (!flags.quiet && !flags.json) sayRows(result);
  if (!flags.quiet) (flags.json ? mention : say)(...conclusionOf(result), ...skippedLines);
  await saveReports({ ...result, limits: [...skippedLines, ...result.limits] }, flags);
  return EXIT[result.verdict];
}

async function sayLine(document: string, findings: SetFinding[]): Promise<void> {
  const line =
    findings.length === 0 ? document : JSON.stringify({ ...JSON.parse(document), set_findings: findings });
  // A closed pipe, as into `head`, ends the wait with an error.
  if (!process.stdout.write(`${printableJson(line)}\n`) && process.stdout.writable)
    await once(process.stdout, "drain").catch(() => {});
}

function sayRows({ rows }: AuditResult): void {
  for (const { verdict, file, reason } of rows) sayResult(verdict, reason ? `${file}: ${reason}` : file);
  say("");
}

function conclusionOf({ rows, counts, findings, blocksToLookUp, unused }: AuditResult): string[] {
  const list = (title: string, items: string[]) =>
    items.length > 0 ? [title, ...items.map((item) => `  ${item}`), ""] : [];
  return [
    ...list(
      "Across the files:",
      findings.map(({ why }) => why),
    ),
    ...list(
      "Blocks to look up. Give them in --blocks FILE, as HEIGHT:HASH lines, or use --online:",
      blocksToLookUp.map(String),
    ),
    ...list("Given, but not used:", unused),
    `${counted(rows.length, "file")}: ${counts.ok} ok, ${counts.failed} failed, ${counts.unchecked} not fully checked.`,
  ];
}
