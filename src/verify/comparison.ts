// What shows only when files are compared with each other.
import type { Claims } from "../render/claims.js";
import type { AuditRow } from "../render/rows.js";

export interface SetFinding {
  code: "same_record" | "versions_conflict" | "checkpoints_conflict";
  /** Whether the two files cannot both be true. */
  isContradiction: boolean;
  files: [earlier: string, later: string];
  why: string;
}

export class Comparison {
  readonly #fileByIdentity = new Map<string, string>();
  readonly #versionsBySeries = new Map<string, { file: string; history: string }[]>();
  readonly #nodesByLog = new Map<string, Map<string, { file: string; hash: string }>>();

  /** Returns what this file shows against those added before it. */
  add(file: string, { identity, version, log }: Claims): SetFinding[] {
    const findings: SetFinding[] = [];
    const report = (earlier: string | undefined, code: SetFinding["code"], what: string) => {
      if (earlier === undefined) return;
      findings.push({
        code,
        isContradiction: code !== "same_record",
        files: [earlier, file],
        why: `${earlier} and ${file} ${what}.`,
      });
    };
    report(
      identity && this.#sameRecordAs(file, identity),
      "same_record",
      "are the same record twice; count it once",
    );
    report(
      version && this.#contradictedBy(file, version),
      "versions_conflict",
      "are signed versions of one record that contradict each other",
    );
    report(
      log && this.#forkedFrom(file, log),
      "checkpoints_conflict",
      "hold checkpoints of one log that cannot both be true: the log has signed two histories",
    );
    return findings;
  }

  #sameRecordAs(file: string, identity: string): string | undefined {
    const earlier = this.#fileByIdentity.get(identity);
    if (earlier === undefined) this.#fileByIdentity.set(identity, file);
    // `fetch` saves a record beside its bundle, which is no news.
    return earlier?.replace(".bundle.json", ".json") === file.replace(".bundle.json", ".json")
      ? undefined
      : earlier;
  }

  #contradictedBy(file: string, { series, history }: NonNullable<Claims["version"]>): string | undefined {
    const versions = this.#versionsBySeries.get(series) ?? [];
    if (!versions.some((other) => other.history === history))
      this.#versionsBySeries.set(series, [...versions, { file, history }]);
    return versions.find((other) => !other.history.startsWith(history) && !history.startsWith(other.history))
      ?.file;
  }

  #forkedFrom(file: string, { name, nodes }: NonNullable<Claims["log"]>): string | undefined {
    const known = this.#nodesByLog.get(name) ?? new Map<string, { file: string; hash: string }>();
    this.#nodesByLog.set(name, known);
    let rival: string | undefined;
    for (const [place, hash] of nodes) {
      const earlier = known.get(place);
      if (!earlier) known.set(place, { file, hash });
      else if (earlier.hash !== hash) rival ??= earlier.file;
    }
    return rival;
  }
}

/** The rows, with each finding told in the rows of both its files. */
export function withFindings(rows: readonly AuditRow[], findings: readonly SetFinding[]): AuditRow[] {
  const byFile = new Map<string, Map<SetFinding["code"], SetFinding>>();
  for (const finding of findings) {
    for (const file of finding.files)
      byFile.set(file, (byFile.get(file) ?? new Map()).set(finding.code, finding));
  }
  return rows.map((row) => {
    const own = [...(byFile.get(row.file)?.values() ?? [])];
    if (own.length === 0) return row;
    const verdict = own.some(({ isContradiction }) => isContradiction) ? "failed" : row.verdict;
    return { ...row, verdict, reason: [...own.map(({ why }) => why), row.reason].join(" ").trim() };
  });
}
