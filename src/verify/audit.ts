// An audit of many files: their reports, and what shows only when they are compared. The order of the files never matters.

import { failed, type Result, unchecked, worstOf } from "../core/base/checks.js";
import { allInputs, unusedInputs } from "./inputs.js";
import { type Report, reportOn, type Verification } from "./report.js";
import type { Trust } from "./trust.js";

export interface SetFinding {
  code: "same_record" | "versions_conflict" | "checkpoints_conflict";
  files: string[];
  why: string;
}

export type FileReport = Report & { file: string; set_findings?: SetFinding[] };
export type VerifiedFile = Verification & { file: string };

export interface SkippedFile {
  file: string;
  why: string;
}

export interface AuditReport {
  /** The worst result of the files. It is `unchecked` if there are none. */
  result: Result;
  counts: Record<Result, number>;
  files: FileReport[];
  /** What was in the folders, and is no evidence by its name or its type. */
  skipped: SkippedFile[];
  findings: SetFinding[];
  /** The heights of the blocks that would date more of the files. */
  blocks_to_look_up: number[];
  /** What the auditor brought, and what of that played no part. */
  inputs: string[];
  unused: string[];
}

/** Why a search of a folder passes over a file of this name, if it does. */
export function whySkipped(name: string, ending: string): string | undefined {
  if (name.startsWith(".")) return "It is hidden.";
  return name.toLowerCase().endsWith(ending) ? undefined : `Its name does not end in ${ending}.`;
}

/** For a file that could not be opened. */
export const reportOnUnopenedFile = (why: string): Verification => ({
  report: reportOn({ evidence: "record", checks: { file: unchecked(why) }, nothing_checked: why }),
  used: [],
});

export function groupsOf<T>(entries: Iterable<readonly [key: string, item: T]>): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const [key, item] of entries) groups.get(key)?.push(item) ?? groups.set(key, [item]);
  return groups;
}

/** An item without a key is left out. */
const groupsBy = <T>(items: readonly T[], keyOf: (item: T) => string | null | undefined) =>
  groupsOf(items.map((item) => [keyOf(item) ?? "", item] as const).filter(([key]) => key));

export function auditOf(
  verified: readonly VerifiedFile[],
  skipped: SkippedFile[],
  trust: Trust,
): AuditReport {
  const findings = [...repeatedRecords(verified), ...rivalVersions(verified), ...forkedLogs(verified)];
  findings.sort((a, b) => (a.why < b.why ? -1 : 1));
  const findingsByFile = groupsOf(
    findings.flatMap((finding) => finding.files.map((file) => [file, finding])),
  );
  const compared = verified.map(({ file, report }) =>
    withFindings({ file, ...report }, findingsByFile.get(file)),
  );
  const bundles = groupsBy(compared.filter(isLoggedBundle), (bundle) => bundle.canonical_sha256);
  const files = compared.map((report) => withItsBundle(report, bundles.get(report.canonical_sha256 ?? "")));

  const counts = { ok: 0, failed: 0, unchecked: 0 };
  for (const { result } of files) counts[result]++;
  const wanted = verified.flatMap(({ report }) =>
    [report, ...(report.deal?.bundles ?? [])].flatMap(({ checks }) => checks.time?.needs?.height ?? []),
  );
  const used = verified.flatMap((each) => each.used);
  const lookedUp = trust.lookUps ? ["Blocks and keys that were looked up online"] : [];
  return {
    result: files.length === 0 ? "unchecked" : worstOf(files),
    counts,
    files,
    skipped,
    findings,
    blocks_to_look_up: [...new Set(wanted)].sort((a, b) => a - b),
    inputs: [...allInputs(trust), ...lookedUp],
    unused: unusedInputs(trust, used),
  };
}

function withFindings(report: FileReport, findings: SetFinding[] | undefined): FileReport {
  if (!findings) return report;
  const contradiction = findings.find(({ code }) => code !== "same_record");
  const checks = contradiction ? { other_files: failed(contradiction.why), ...report.checks } : report.checks;
  const repeats = findings.filter(({ code }) => code === "same_record").map(({ why }) => why);
  const changed = reportOn({ ...report, checks, notes: [...repeats, ...report.notes] });
  return { file: report.file, ...changed, set_findings: findings };
}

export const isLoggedBundle = ({ evidence, result, checks }: Report): boolean =>
  evidence === "bundle" && result !== "failed" && checks.log?.result === "ok";

/** A record that was saved beside its bundle has that bundle's bytes, so the bundle answers for it. */
function withItsBundle(record: FileReport, bundles: FileReport[] = []): FileReport {
  const [bundle] = bundles.toSorted((a, b) => (a.file < b.file ? -1 : 1));
  if (!bundle || record.evidence !== "record" || record.result !== "unchecked") return record;
  const { time: _, ...checks } = bundle.checks;
  const notes = ["It was checked through its bundle, which is among the files.", ...bundle.notes];
  const adopted = reportOn({ ...bundle, evidence: "record", checks, notes, block: null, pinned: [] });
  return { ...adopted, file: record.file, set_findings: record.set_findings };
}

function finding(code: SetFinding["code"], involved: { file: string }[], what: string): SetFinding[] {
  const files = [...new Set(involved.map(({ file }) => file))].sort();
  const names = files.length > 3 ? [...files.slice(0, 2), `${files.length - 2} more files`] : files;
  const subject =
    names.length > 1 ? `${names.slice(0, -1).join(", ")} and ${names.at(-1)}` : `The bundles in ${names}`;
  return files.length > 0 ? [{ code, files, why: `${subject} ${what}.` }] : [];
}

function repeatedRecords(verified: readonly VerifiedFile[]): SetFinding[] {
  return [...groupsBy(verified, ({ claims }) => claims?.identity).values()].flatMap((same) => {
    const bundled = new Set(
      same.flatMap(({ report }) => (report.evidence === "record" ? [] : report.canonical_sha256)),
    );
    // `fetch` saves a record beside its bundle, which is no news.
    const copies = same.filter(
      ({ report }) => report.evidence !== "record" || !bundled.has(report.canonical_sha256),
    );
    return finding("same_record", copies.length > 1 ? copies : [], "are the same record; count it once");
  });
}

function rivalVersions(verified: readonly VerifiedFile[]): SetFinding[] {
  const all = verified.flatMap(({ file, claims }) => (claims?.version ? { file, ...claims.version } : []));
  return [...groupsBy(all, ({ series }) => series).values()].flatMap((versions) => {
    const histories = [...new Set(versions.map(({ history }) => history))];
    const rivals = versions.filter(({ history }) =>
      histories.some((other) => !other.startsWith(history) && !history.startsWith(other)),
    );
    return finding(
      "versions_conflict",
      rivals,
      "are signed versions of one record that contradict each other",
    );
  });
}

export function forkedLogs(verified: readonly VerifiedFile[]): SetFinding[] {
  const all = verified.flatMap(({ file, claims }) => claims?.logs.map((log) => ({ file, ...log })) ?? []);
  return [...groupsBy(all, ({ name }) => name).values()].flatMap((checkpoints) => {
    const hashes = new Map<string, string>();
    const disputed = new Set<string>();
    for (const { nodes } of checkpoints)
      for (const [span, hash] of nodes) {
        if (!hashes.has(span)) hashes.set(span, hash);
        else if (hashes.get(span) !== hash) disputed.add(span);
      }
    return finding(
      "checkpoints_conflict",
      checkpoints.filter(({ nodes }) => nodes.some(([span]) => disputed.has(span))),
      "hold checkpoints of one log that cannot both be true: the log has signed two histories",
    );
  });
}
