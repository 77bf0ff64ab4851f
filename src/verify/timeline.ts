// A deal's records in the order of their filing, and which steps both sides confirm.
import { instantOf, isAfter } from "../core/base/instant.js";
import type { Block } from "../core/ots/block-header.js";
import type { RecordContent } from "../core/records/description.js";
import type { FilingNote } from "../core/records/filing-note.js";
import type { RecordFacts } from "../core/records/format.js";
import { readStatement, type Statement, type StatementType } from "../core/records/statement/statement.js";
import type { Report } from "./report.js";

export interface DealStep extends Pick<Statement, "text" | "files" | "payment"> {
  /** Its place in the timeline, from 1. */
  step: number;
  type: "agreement" | "amendment" | "ending" | StatementType;
  address: string;
  /** The domains that signed it. */
  by: string[];
  /** Whether its signatures were seen to hold. */
  signed: boolean;
  /** `both`: both parties signed it, or the other party's statement in `confirmed_with` says the same. */
  standing: "both" | "one_side";
  confirmed_with?: number;
  /** Set for a statement that was signed with another key than its party signed the first agreement with. */
  other_key?: true;
  /** Of an agreement, an amendment or an ending. */
  content?: RecordContent;
  /** By the signers' own clock, and by the recorder's. */
  stated_at?: string;
  filed_at: string;
  /** The only time that rests on nobody's word. Null unless you confirmed the block. */
  block: Block | null;
}

export interface FiledStep {
  report: Report;
  facts: RecordFacts;
  note: FilingNote;
  /** Its entry in the log. */
  index: number;
}

function byFiling(a: FiledStep, b: FiledStep): number {
  const [first, second] = [instantOf(a.note.filed_at), instantOf(b.note.filed_at)];
  return Number(isAfter(first, second)) - Number(isAfter(second, first)) || a.index - b.index;
}

/** By the recorder's clock, except that no record comes before one that it names by its hash. */
function inOrder(filed: FiledStep[]): FiledStep[] {
  const byHash = new Map(
    filed.map((step) => [step.facts.about ? step.facts.address : step.facts.identity, step]),
  );
  const ordered = new Set<FiledStep>();
  function add(step: FiledStep | undefined): void {
    if (!step || ordered.has(step)) return;
    const { replaces, about } = step.facts;
    for (const hash of [replaces?.identity, about?.agreement, about?.previous, about?.seen])
      add(byHash.get(hash ?? ""));
    ordered.add(step);
  }
  filed.toSorted(byFiling).forEach(add);
  return [...ordered];
}

/** The records must be known to be one deal's. */
export function timelineOf(filed: FiledStep[]): DealStep[] {
  const keys = filed[0]?.note.keys.map(({ public_key }) => public_key) ?? [];
  const ordered = inOrder(filed);
  const steps = ordered.map(({ report, facts, note }, i): DealStep => {
    const common = {
      step: i + 1,
      address: facts.address,
      by: facts.publishers.map(({ domain }) => domain),
      signed: report.checks.signatures?.result === "ok",
      filed_at: note.filed_at,
      block: report.block,
    };
    if (!facts.about) {
      const type = !facts.replaces ? "agreement" : facts.replaces.ends ? "ending" : "amendment";
      const content = report.content ?? undefined;
      return { ...common, type, standing: "both", content, stated_at: content?.details.agreed_at };
    }
    const { type, text, files, payment, stated_at, by } = readStatement(facts.record);
    const other_key = keys.includes(by.public_key_ed25519_b64) ? undefined : true;
    return { ...common, type, standing: "one_side", text, files, payment, stated_at, other_key };
  });
  for (const [claimed, confirming] of CONFIRMATIONS) pairUp(steps, ordered, claimed, confirming);
  return steps;
}

/** Each type of statement, and the type by which the other party says the same. */
const CONFIRMATIONS = [
  ["paid", "payment_received"],
  ["delivered", "accepted"],
  ["refunded", "refunded"],
  ["refunded", "payment_received"],
] as const;

/** `same` or `different` if both statements name a payment, or both name files. */
function compare(a: DealStep, b: DealStep): "same" | "different" | undefined {
  const [one, other] = [a.payment, b.payment];
  if (one && other) {
    const agree = (name: string) =>
      one[name] === undefined || other[name] === undefined || one[name] === other[name];
    return ["reference", "amount", "currency"].every(agree) ? "same" : "different";
  }
  if (a.type !== "delivered" || !a.files?.length || !b.files?.length) return undefined;
  return a.files.every(({ sha256 }) => b.files?.some((file) => file.sha256 === sha256))
    ? "same"
    : "different";
}

/**
 * A statement confirms at most one of the other party's: one that names the same thing, or else the newest that it had
 * read. Otherwise a party could pass off a later delivery as the one that was accepted.
 */
function pairUp(
  steps: DealStep[],
  filed: FiledStep[],
  claimed: StatementType,
  confirming: StatementType,
): void {
  const aboutOf = ({ step }: DealStep) => filed[step - 1]?.facts.about;
  for (const confirmation of steps.filter(({ type }) => type === confirming)) {
    if (confirmation.confirmed_with) continue;
    const claims = steps.filter(({ type, by }) => type === claimed && by[0] !== confirmation.by[0]);
    const seen = steps.find(({ address }) => address === aboutOf(confirmation)?.seen);
    const wasKnown = (claim: DealStep) =>
      (seen && seen.step >= claim.step) ||
      // With only one such claim, there is no other that could have been meant.
      (claims.length === 1 && (claim.step < confirmation.step || !(claim.files ?? claim.payment)));
    const newest = claims.findLast(
      (claim) => wasKnown(claim) && !claim.confirmed_with && !compare(claim, confirmation),
    );
    const claim =
      claims.find((each) => !each.confirmed_with && compare(each, confirmation) === "same") ?? newest;
    if (!claim) continue;
    Object.assign(claim, { standing: "both", confirmed_with: confirmation.step });
    Object.assign(confirmation, { standing: "both", confirmed_with: claim.step });
  }
}
