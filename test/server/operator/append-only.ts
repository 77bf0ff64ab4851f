import { expect } from "vitest";

/** The tables that hold the log's history, each with one of its columns. */
export const HISTORY = {
  filings: "kind",
  log_entries: "entry",
  batches: "checkpoint",
  receipt_versions: "series",
  log_identity: "log_key",
};

export async function expectAppendOnly({ sql }) {
  for (const [table, column] of Object.entries(HISTORY))
    for (const statement of [
      `update ${table} set ${column} = ${column}`,
      `delete from ${table}`,
      `truncate ${table} cascade`,
    ])
      await expect(sql.unsafe(statement)).rejects.toThrow("append-only");
}
