// A deal's timeline in words, for the terminal, the pages and the MCP tool.
import { priceInWords, type Row, rowsOf, timeInWords } from "../core/records/description.js";
import { STATEMENT_WORDS } from "../core/records/statement/format.js";
import type { Report } from "../verify/report.js";
import type { DealStep } from "../verify/timeline.js";
import { contentRows, presentRows } from "./wording.js";

export interface StepInWords {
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
export const stepsInWords = ({ deal, result }: Report): StepInWords[] =>
  (deal?.timeline ?? []).map((step) => ({
    step: step.step,
    title: titleOf(step),
    standing: standingOf(step),
    isConfirmed: result === "ok" && step.standing === "both",
    rows: rowsOfStep(step),
  }));
