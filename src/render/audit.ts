// An audit of many files, as the command and the page both make it.
import { type Check, worstOf } from "../core/base/checks.js";
import { Comparison, type SetFinding, withFindings } from "../verify/comparison.js";
import type { AuditorInputs } from "../verify/inputs.js";
import { namesOf, unusedAmong } from "../verify/used-inputs.js";
import type { Verification } from "../verify/verify-file.js";
import { type Claims, claimsOf } from "./claims.js";
import { type AuditRow, rowOf, uncheckedRow } from "./rows.js";

/** What an audit keeps of one file. Plain data, so that it can pass between threads. */
export interface AuditEntry {
  row: AuditRow;
  /** For the exit status. */
  verdict: Check["result"];
  claims: Claims;
  usedInputs: string[];
  blockToLookUp?: number;
  limits: string[];
}

export interface AuditResult {
  verdict: Check["result"];
  rows: AuditRow[];
  counts: Record<Check["result"], number>;
  findings: SetFinding[];
  /** The heights of the blocks that would date more of the files. */
  blocksToLookUp: number[];
  /** What the auditor brought, one input a line. */
  inputs: string[];
  unused: string[];
  /** What even the files that passed do not show, as whole sentences. */
  limits: string[];
}

export function auditEntryOf(file: string, verification: Verification): AuditEntry {
  const { verdict, usedInputs, summary } = verification;
  return {
    row: rowOf(file, verification),
    verdict,
    claims: claimsOf(verification),
    usedInputs,
    blockToLookUp: summary.checks.find(({ needs }) => needs?.input === "block")?.needs?.height,
    limits: summary.limits.map((limit) =>
      /^(that|when) /.test(limit) ? `It does not establish ${limit}.` : limit,
    ),
  };
}

/** For a file that could not be opened. */
export const unopenedEntry = (file: string, why: string): AuditEntry => ({
  row: uncheckedRow(file, `Nothing was checked: ${why}`),
  verdict: "unchecked",
  claims: {},
  usedInputs: [],
  limits: [],
});

export class Audit {
  readonly #comparison = new Comparison();
  readonly #rows: AuditRow[] = [];
  readonly #findings: SetFinding[] = [];
  readonly #verdicts = new Set<Check["result"]>();
  readonly #usedInputs = new Set<string>();
  readonly #blocksToLookUp = new Set<number>();
  readonly #limits = new Set<string>();

  constructor(private readonly inputs: AuditorInputs) {}

  /** Returns what this file shows against those added before it. */
  add({ row, verdict, claims, usedInputs, blockToLookUp, limits }: AuditEntry): SetFinding[] {
    this.#rows.push(row);
    this.#verdicts.add(verdict);
    for (const name of usedInputs) this.#usedInputs.add(name);
    for (const limit of limits) this.#limits.add(limit);
    if (blockToLookUp !== undefined) this.#blocksToLookUp.add(blockToLookUp);
    const findings = this.#comparison.add(row.file, claims);
    this.#findings.push(...findings);
    return findings;
  }

  result(): AuditResult {
    const rows = withFindings(this.#rows, this.#findings);
    const counts = { ok: 0, failed: 0, unchecked: 0 };
    for (const { verdict } of rows) counts[verdict]++;
    if (counts.failed > 0) this.#verdicts.add("failed");
    return {
      verdict: rows.length === 0 ? "unchecked" : worstOf([...this.#verdicts].map((result) => ({ result }))),
      rows,
      counts,
      findings: this.#findings,
      blocksToLookUp: [...this.#blocksToLookUp].sort((a, b) => a - b),
      inputs: namesOf(this.inputs),
      unused: unusedAmong(this.inputs, this.#usedInputs),
      limits: [...this.#limits],
    };
  }
}
