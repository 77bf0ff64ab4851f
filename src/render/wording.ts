// A report in words. The terminal, the spreadsheet, the pages and the MCP tool all take theirs from here.
import type { Check } from "../core/base/checks.js";
import { walkInWords } from "../core/conduct/walk.js";
import {
  type Details,
  priceInWords,
  type RecordContent,
  type Row,
  rowsOf,
  timeInWords,
} from "../core/records/description.js";
import { PIN_NAMES, sentencesOf } from "../core/records/format.js";
import { formatOf } from "../core/records/kinds.js";
import { STATEMENT_WORDS } from "../core/records/statement/format.js";
import type { AuditReport } from "../verify/audit.js";
import type { Report } from "../verify/report.js";
import type { DealStep } from "../verify/timeline.js";

export type TitledList = [title: string, items: readonly string[]];

const capitalised = (word: string) => word.charAt(0).toUpperCase() + word.slice(1);

export function headlineOf(report: Report): string {
  const { result, verdict, evidence, kind, state, simulated } = report;
  if (report.nothing_checked)
    return `Nothing was checked: this file ${result === "failed" ? "cannot be read as a record or a bundle" : "could not be opened"}`;
  const subject = capitalised(evidence === "record" ? (kind ?? evidence) : evidence);
  if (result === "unchecked") return `${subject} not fully checked`;
  if (evidence === "record") return `${subject} ${verdict}${state ? `: ${state}` : ""}`;
  if (result === "failed") return `${subject} failed`;
  return `${subject} verified${evidence === "bundle" ? ": all four checks hold" : ""}${simulated ? ", on a simulated chain" : ""}`;
}

export const checksOf = ({ checks, files }: Report): (Check & { name: string })[] => [
  ...Object.entries(checks).map(([name, check]) => ({ name, ...check })),
  ...files.map(({ what, result, why }) => ({ name: what === "file" ? what : PIN_NAMES[what], result, why })),
];

export const partiesOf = ({ parties }: Report): string =>
  parties.map(({ name, role }) => `${name} (${role})`).join(" and ");

/** Until the signatures are seen to hold, a record's content is only what the file claims. */
export const isClaimed = ({ checks }: Report): boolean => checks.signatures?.result !== "ok";

/** A row for each value that there is. */
export const presentRows = (values: Record<string, string | false | null | undefined>): Row[] =>
  Object.entries(values).flatMap(([label, value]): Row[] => (value ? [[label, value]] : []));

const DETAILS = [
  "upstream",
  "agreement_id",
  "agreed_at",
  "file_by",
  "recorder",
  "disclosure_url",
  "publication",
] as const;

/** All that was signed beside the parties, the subject and the price, but for the format's own keys and hashes. */
export const contentRows = (
  content: RecordContent | null | undefined,
  details: readonly (keyof Details)[] = DETAILS,
): Row[] => [
  ...(content?.particulars ?? []),
  ...presentRows(
    Object.fromEntries(details.map((name) => [name.replaceAll("_", " "), content?.details[name]])),
  ),
];

/** What the verdict is about, so that a true answer on the wrong record is noticed. */
export function subjectRowsOf(report: Report): Row[] {
  const { content, canonical_sha256, state } = report;
  return presentRows({
    address: content && canonical_sha256,
    parties: partiesOf(report),
    subject: content?.subject,
    amount: content?.price && priceInWords(content.price),
    state,
  });
}

/** What the tie between keys and domains can rest on. */
export const BASIS_WORDS = {
  keys: "the auditor's own copies of the keys",
  measurer: "a measurer's word, which adds no independence if it is also the recorder",
  log: "the word of the log's operator",
};

export const walksIn = ({ walks }: Report): TitledList[] =>
  walks.map((walk) => [
    `The walk that ${walk.party} presented`,
    walkInWords(walk, { isMeasurersKey: walk.trusted || undefined }),
  ]);

export const reasonsOf = (items: readonly { why: string }[]): string[] => items.map(({ why }) => why);

export const skippedIn = ({ skipped }: AuditReport): string[] =>
  skipped.map(({ file, why }) => `${file}: ${why}`);

/** What a reader must know even where there is no room for every finding, as in a table. */
export const cautionsOf = ({ notes, findings }: Report): string[] => [
  ...reasonsOf(findings.filter(({ code }) => code === "key_later_compromised")),
  ...notes,
];

export const remarksOn = (report: Report): TitledList[] => [
  ["What the format's rules say", report.nothing_checked ? [] : sentencesOf(report.refusals)],
  ...walksIn(report),
  ["Worth knowing", [...report.notes, ...sentencesOf(report.findings)]],
  ["Given, but not used", report.unused],
  [report.kind ? formatOf(report.kind).limits.title : "", report.does_not_establish],
];

// A deal's timeline in words.

interface StepInWords {
  step: number;
  /** Our own sentences, which hold none of the parties' text. */
  title: string;
  standing: string;
  isConfirmed: boolean;
  /** What the parties signed, and when. */
  rows: Row[];
}

function titleOf({ type, by }: DealStep): string {
  const who = by.join(" and ");
  if (type === "agreement") return `${who} agree`;
  if (type === "amendment") return `${who} amend the agreement`;
  return type === "ending" ? `${who} end the deal` : `${who} states ${STATEMENT_WORDS[type]}`;
}

function standingOf({ by, signed, confirmed_with, other_key }: DealStep): string {
  if (!signed) return "Its signatures were not checked.";
  const key = other_key ? " It is signed with another key than the agreement was." : "";
  if (confirmed_with) return `Both sides confirm this: see step ${confirmed_with}.${key}`;
  return by.length > 1 ? "Both sides signed this." : `This is one side's word.${key}`;
}

function rowsOfStep({ content, text, files = [], payment, stated_at, block }: DealStep): Row[] {
  const { protocol, reference, ...more } = payment ?? {};
  const chain = block?.network === "mainnet" ? "block" : "simulated block";
  return [
    ...presentRows({
      subject: content?.subject,
      amount: content?.price && priceInWords(content.price),
      "in its words": text,
      payment: payment && `${protocol} ${reference} (declared, not verified)`,
    }),
    ...(Object.keys(more).length > 0 ? rowsOf({ payment: JSON.parse(JSON.stringify(more)) }) : []),
    ...files.map(({ name, sha256 }): Row => ["file", `${sha256} ${name}`]),
    ...contentRows(content, ["payer", "upstream", "disclosure_url"]).filter(
      ([label]) => label !== "amends" && label !== "ends",
    ),
    ...presentRows({
      "claimed time": stated_at && timeInWords(stated_at),
      "existed by": block
        ? `${chain} ${block.height}, about ${timeInWords(block.time)}`
        : "no block that you confirmed",
    }),
  ];
}

/** Empty for anything but a deal file whose checks did not fail. */
export const stepsInWords = ({ deal, result, checks }: Report): StepInWords[] =>
  (deal?.timeline ?? []).map((step) => ({
    step: step.step,
    title: titleOf(step),
    standing:
      standingOf(step) + (checks.domains?.result === "ok" ? "" : " Whose keys signed is not established."),
    isConfirmed: result === "ok" && step.standing === "both",
    rows: rowsOfStep(step),
  }));

/** A line for each step, in which the parties' text is quoted and, if need be, shortened. */
export const stepLines = (report: Report, shorten = (text: string) => text): string[] =>
  stepsInWords(report).map(({ step, title, standing, rows }) => {
    const said = rows.map(([label, value]) => `${label}: ${JSON.stringify(shorten(value))}`);
    return `${step}. ${title}. ${standing} ${said.join("; ")}`;
  });
