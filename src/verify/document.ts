import type { Verification } from "./verify-file.js";

/** One file's result, for programs: its report, and what it is about. */
export const documentOf = (file: string, { report, summary, description, terms }: Verification) => ({
  file,
  ...report,
  /** Set if the file is no record or bundle at all. The verdict then says nothing about any record. */
  nothing_checked: summary.isUnreadable && summary.checks[0]?.why,
  parties: description?.parties.map(({ name, role }) => ({ name, role })) ?? [],
  terms: terms ?? null,
});
