// Reports as text for a terminal. Every line passes through `printable`, so that no record can drive the terminal.
import type { Result } from "../core/base/checks.js";
import { counted, printable, thousands } from "../core/base/display.js";
import type { Row } from "../core/records/description.js";
import { PIN_NAMES } from "../core/records/format.js";
import { type AuditReport, type FileReport, groupsOf } from "../verify/audit.js";
import { type Report, reasonOf } from "../verify/report.js";
import {
  BASIS_WORDS,
  cautionsOf,
  checksOf,
  contentRows,
  headlineOf,
  isClaimed,
  reasonsOf,
  remarksOn,
  skippedIn,
  stepsInWords,
  subjectRowsOf,
  type TitledList,
} from "./wording.js";

/** A line, whose first part is coloured if it has a result. */
export type Line = string | { result: Result; head: string; rest?: string };
type Paint = (result: Result, text: string) => string;

export const textOf = (lines: Line[], paint: Paint = (_, text) => text): string =>
  lines
    .map((line) =>
      typeof line === "string"
        ? printable(line)
        : paint(line.result, printable(line.head)) + printable(line.rest ?? ""),
    )
    .map((line) => `${line}\n`)
    .join("");

const WIDEST_LABEL = 28;

function aligned(rows: Row[], indent = "  "): string[] {
  const width = rows.reduce((widest, [label]) => Math.max(widest, label.length), 0);
  return rows.map(([label, value]) => `${indent}${label.padEnd(Math.min(width, WIDEST_LABEL))}  ${value}`);
}

const section = (title: string, lines: Line[]): Line[] =>
  lines.length > 0 ? ["", `${title}:`, ...lines] : [];

const listed = ([title, items]: TitledList) =>
  section(
    title,
    items.map((item) => `  - ${item}`),
  );

const resultLine = (result: Result, text: string, indent = ""): Line => ({
  result,
  head: indent + result.padEnd(9),
  rest: `  ${text}`,
});

/** A deal's steps, in order. Empty for any other evidence. */
export const timelineLines = (report: Report): string[] =>
  stepsInWords(report).flatMap(({ step, title, standing, rows }) => [
    `${String(step).padStart(3)}. ${title}. ${standing}`,
    ...aligned(rows, " ".repeat(7)),
  ]);

/** `names` says which files the report is about. */
export function reportLines(report: Report, names: Row[] = []): Line[] {
  const headline = { result: report.result, head: headlineOf(report) };
  if (report.nothing_checked) return [headline, ...aligned(names), "", `  ${report.nothing_checked}`];
  const checks = checksOf(report);
  const width = Math.max(...checks.map(({ name }) => name.length));
  const pins = report.pinned.map(
    ({ what, by, sha256, held }) =>
      `The ${PIN_NAMES[what]} pinned by ${by} is ${held ? "held in the bundle, and matches" : "not held in the bundle"}: ${sha256}`,
  );
  return [
    headline,
    ...aligned([...names, ...subjectRowsOf(report)]),
    "",
    ...checks.map(({ name, result, why }) => resultLine(result, `${name.padEnd(width)}  ${why}`, "  ")),
    ...section(
      isClaimed(report) ? "The file also claims" : "Also signed",
      aligned(contentRows(report.content)),
    ),
    ...section("Timeline", timelineLines(report)),
    ...listed(["Pinned files", pins]),
    ...remarksOn(report).flatMap(listed),
  ];
}

/** A line for each file, and under it any further clauses, or a deal's timeline. */
export const fileLines = (files: readonly FileReport[]): Line[] =>
  files.flatMap((report) => {
    const reason = reasonOf(report);
    const hasClauses = report.evidence !== "deal" && report.kind !== "receipt" && report.result !== "failed";
    return [
      resultLine(report.result, reason ? `${report.file}: ${reason}` : report.file),
      ...aligned(hasClauses ? contentRows(report.content, ["upstream"]) : [], " ".repeat(13)),
      ...timelineLines(report).map((line) => " ".repeat(11) + line),
    ];
  });

/** Each caution once, with the files that it is about. */
function cautionsIn({ files, findings }: AuditReport): string[] {
  const sound = files.filter(({ result }) => result !== "failed");
  const filesByCaution = groupsOf(
    sound.flatMap((report) => cautionsOf(report).map((why) => [why, report.file])),
  );
  for (const { why } of findings) filesByCaution.delete(why);
  return [...filesByCaution].map(
    ([why, [first, ...more]]) =>
      `${first}${more.length > 0 ? ` and ${counted(more.length, "more file")}` : ""}: ${why}`,
  );
}

/** `howToGiveBlocks` is the front end's own hint. */
export function conclusionLines(audit: AuditReport, howToGiveBlocks: string): Line[] {
  const { files, skipped, counts, findings, blocks_to_look_up, unused } = audit;
  const totals = `${thousands(counts.ok)} ok, ${thousands(counts.failed)} failed, ${thousands(counts.unchecked)} not fully checked`;
  const others = skipped.length > 0 ? ` ${counted(skipped.length, "other was", "others were")} skipped.` : "";
  const bases = Object.entries(BASIS_WORDS).flatMap(([basis, words]) => {
    const count = files.filter(({ domains_basis }) => domains_basis === basis).length;
    return count > 0 ? `for ${counted(count, "file")}, ${words}` : [];
  });
  return [
    ...listed(["Whose keys signed rests on", bases]),
    ...listed(["Worth knowing", cautionsIn(audit)]),
    ...listed(["Skipped", skippedIn(audit)]),
    ...listed(["Across the files", reasonsOf(findings)]),
    ...section(
      `Blocks to look up. ${howToGiveBlocks}`,
      blocks_to_look_up.map((height) => `  ${height}`),
    ),
    ...listed(["Given, but not used", unused]),
    "",
    `${counted(files.length, "file")}: ${totals}.${others}`,
  ];
}

/** A log's origin and a file's name are other people's text, and this line will be pasted into a shell. */
export const shellWord = (text: string): string =>
  /^[\w./:=+@-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;

export const verifyCommand = (file: string, logKey: string, more = ""): string =>
  `chirograph verify ${shellWord(file)} --log-key ${shellWord(logKey)}${more && ` ${more}`}`;
