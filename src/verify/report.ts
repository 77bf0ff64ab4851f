// The one report that every kind of evidence gets, and that every front end shows.
import { type Check, type Need, type Result, unchecked, worstOf } from "../core/base/checks.js";
import type { Walk } from "../core/conduct/walk.js";
import type { Block } from "../core/ots/block-header.js";
import type { RecordContent, RecordDescription } from "../core/records/description.js";
import type { Kind, Pin, Reason, RecordReport } from "../core/records/format.js";
import type { DealStep } from "./timeline.js";
import { CHECK_NEEDING, type ConfirmedBlock, type HeldFile, type Trust, type Versions } from "./trust.js";

/** The four checks of docs/proofs.md. */
export const CHECK_NAMES = ["signatures", "log", "domains", "time"] as const;
export type CheckName = (typeof CHECK_NAMES)[number];
export type Checks = Partial<Record<CheckName | "file" | "lower_bound" | "deal" | "other_files", Check>>;

export interface FileCheck extends Check {
  file: string;
  what: HeldFile["what"];
  sha256: string;
  pinned_by: string[];
}

export interface Cosignature {
  /** The policy's name for the witness. */
  name: string;
  key: string;
  /** By the witness's own clock, in RFC 3339. Null if an ML-DSA-44 witness stated none. */
  time: string | null;
}

/** A walk that the record pins, and the party that presented it. `trusted` if a measurer key of yours signed it. */
export type PinnedWalk = Walk & { party: string; trusted: boolean };

export interface Report {
  schema: string;
  /** The worst of `checks` and `files`. */
  result: Result;
  /** `result` again. For a record alone it is in the format's own words, such as `accepted` or `invalid`. */
  verdict: Result | RecordReport["verdict"];
  evidence: "bundle" | "record" | "timestamp" | "deal";
  /** Why, if the file could not be read as evidence at all. The result then says nothing about any record. */
  nothing_checked?: string;
  checks: Checks;
  /** Your own files, compared with the hashes that were signed. */
  files: FileCheck[];
  kind: Kind | null;
  canonical_sha256: string | null;
  /** What the record says. Unless `signatures` is ok, that is only what the file claims. */
  parties: RecordDescription["parties"];
  terms: unknown;
  content: RecordContent | null;
  /** Of a receipt whose signatures hold. */
  state?: string;
  /** The report that the record's own format defines, made with your keys if you gave any. */
  report: RecordReport | null;
  refusals: Reason[];
  /** What the format's rules remark on, and what else a reader should know. Neither is part of the result. */
  findings: Reason[];
  notes: string[];
  /** Set only if `time` is ok and nothing failed. */
  block: Block | null;
  /** Whether the evidence names a block of a simulated chain. */
  simulated: boolean;
  /** Those witnesses of your policy that cosigned the entry, and whether they are its quorum. */
  witnesses: Cosignature[];
  quorum_met?: boolean;
  /** Each file that the record pins, and whether the bundle holds it. Empty unless `signatures` is ok. */
  pinned: (Pin & { held: boolean })[];
  /** If `domains` is ok, whose word that rests on: yours, a measurer's or the log operator's. */
  domains_basis?: "keys" | "measurer" | "log";
  walks: PinnedWalk[];
  versions?: Versions;
  /** Of a deal file. Its timeline is empty if a check failed. */
  deal?: { timeline: DealStep[]; bundles: Pick<Report, "kind" | "canonical_sha256" | "checks">[] };
  /** Your inputs that played no part. */
  unused: string[];
  does_not_establish: string[];
}

export type BundleReport = Report & { verdict: Result; checks: Record<CheckName, Check> };

/** What a front end with a network could look up, to complete a report. */
export interface Questions {
  /** As the evidence states them. */
  blocks: ConfirmedBlock[];
  keys: { kind: Kind; url: string }[];
  checkpoints: { checkpoint: string; key: string }[];
  /** The addresses of records that may have other versions. */
  versions: string[];
}

/** The hashes that a checkpoint vouches for, each with the span of entries beneath it. */
export interface LogClaims {
  name: string;
  nodes: [span: string, hash: string][];
}

/** What one file commits its signers to, for comparing it with others. */
interface Claims {
  identity?: string;
  version?: { series: string; history: string };
  logs: LogClaims[];
}

/** A report, and what front ends and audits need beside it. It can pass between threads, without `description`. */
export interface Verification {
  report: Report;
  /** The names of the auditor's inputs that say something about this evidence. */
  used: string[];
  questions?: Questions[];
  claims?: Claims;
  /** The pinned files that the evidence holds, by hash, once they are seen to match. */
  pinnedFiles?: ReadonlyMap<string, Uint8Array>;
  description?: RecordDescription;
}

/** What the checks found. A member that is left out is empty. */
export type Found = Pick<Report, "evidence" | "checks"> & Partial<Report>;

/** The only place where a result is worked out, so that no member of a report can disagree with its checks. */
export function reportOn(found: Found, mistakes: Trust["mistakes"] = []): Report {
  const checks: Checks = {};
  for (const [name, { result, why, needs }] of Object.entries(found.checks))
    checks[name as keyof Checks] = needs ? { result, why, needs } : { result, why };
  for (const { option, error } of mistakes) {
    const name = CHECK_NEEDING[option];
    const why = `The ${option} option cannot be read, so this was not checked. ${error.message}`;
    if (checks[name]?.result !== "failed") checks[name] = unchecked(why);
  }
  const { files = [] } = found;
  const all = [...Object.values(checks), ...files];
  const result = worstOf(all);
  const failure = all.find((check) => check.result === "failed");
  const report = found.report && failure ? overruled(found.report, failure.why) : (found.report ?? null);
  const ownWord = result === "unchecked" ? "incomplete" : report?.verdict;
  return {
    schema: "chirograph-report-v1",
    result,
    verdict: (found.evidence === "record" && ownWord) || result,
    evidence: found.evidence,
    nothing_checked: found.nothing_checked,
    checks,
    files,
    kind: found.kind ?? null,
    canonical_sha256: found.canonical_sha256 ?? null,
    parties: found.parties ?? [],
    terms: found.terms ?? null,
    content: found.content ?? null,
    state: failure ? undefined : found.state,
    report,
    refusals: found.refusals ?? [],
    findings: found.findings ?? [],
    notes: found.notes ?? [],
    block: failure ? null : (found.block ?? null),
    simulated: found.simulated ?? false,
    witnesses: found.witnesses ?? [],
    quorum_met: found.quorum_met,
    pinned: found.pinned ?? [],
    domains_basis: checks.domains?.result === "ok" ? found.domains_basis : undefined,
    walks: found.walks ?? [],
    versions: found.versions,
    deal: found.deal,
    unused: found.unused ?? [],
    does_not_establish: found.does_not_establish ?? [],
  };
}

/** A format's rules can pass a record that other evidence contradicts. Its report must then not read as a pass. */
function overruled(report: RecordReport, why: string): RecordReport {
  if (report.verdict === "refused" || report.verdict === "invalid") return report;
  if ("steps" in report) return { ...report, verdict: "invalid", state: undefined, why };
  const refusal = { code: "contradicted", pointer: "", why, in_draft: false } as const;
  return {
    ...report,
    verdict: "refused",
    refusals: [refusal],
    ...("establishes" in report && { establishes: [] }),
  };
}

/** How one front end asks for an input: the library names an option, the command a flag, the page a field. */
export type Hints = Partial<Record<Need["input"], string>>;

/** `{height}` in a hint stands for the block's height. */
export function withHints<R extends Report>(report: R, hints: Hints): R {
  if (report.result === "ok") return report;
  const hinted = Object.entries(report.checks).map(([name, check]) => {
    const hint = check.needs && hints[check.needs.input]?.replace("{height}", String(check.needs.height));
    return [name, hint ? { ...check, why: `${check.why} ${hint}` } : check];
  });
  return { ...report, checks: Object.fromEntries(hinted) };
}

/** Why the result is not ok: the first check that has that result. Empty if it is ok. */
export function reasonOf({ result, checks, files, nothing_checked }: Report): string {
  const worst = [...Object.values(checks), ...files].find((check) => check.result === result);
  return result === "ok" ? "" : `${nothing_checked ? "Nothing was checked. " : ""}${worst?.why}`;
}

/** A record alone also has the members of its format's own report, such as `signing_sha256` and `steps`. */
export const withFormatMembers = <R extends Report>(report: R): R =>
  report.evidence === "record" ? { ...report, ...report.report } : report;
