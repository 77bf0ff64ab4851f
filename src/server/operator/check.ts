// Recomputes everything that is stored from the records' own bytes, and names each row that disagrees.
import { availableParallelism } from "node:os";
import { messageOf } from "../../core/base/display.js";
import { packageFile } from "../../disk/package-files.js";
import { ThreadPool } from "../../disk/threads.js";
import { conflictWith, LastCheckpointFile } from "../custody/last-checkpoint.js";
import { describeHalt, isUnproven } from "../store/custody.js";
import type { Sql } from "../store/database.js";
import { census, damagedFiles, type StoredFiling, scanFilings } from "../store/scan.js";
import { type Tables, tablesOn } from "../store/store.js";
import type { OnProgress } from "./access.js";
import { checkFiling } from "./check-filing.js";
import { checkTree, type Inspect } from "./check-log.js";

export interface CheckResult {
  /** Erased ones included. */
  filings: number;
  erasures: number;
  entries: number;
  batches: number;
  anchored_batches: number;
  /** Why the store neither files nor signs, and what to do. */
  halt: string | null;
  fault_count: number;
  /** The first hundred. */
  faults: { row: string; why: string }[];
}

const MAX_FAULTS_NAMED = 100;
/** Fewer are checked in the time that threads take to start. */
const FILINGS_WORTH_THREADS = 1000;
/** The main thread, which reads the rows, cannot feed more. */
const MAX_THREADS = 8;

/** Runs `read` on one moment of the database. */
type Snapshot = <T>(read: (sql: Sql) => Promise<T>) => Promise<T>;

export async function checkStore(
  snapshot: Snapshot,
  dataDir: string,
  onProgress: OnProgress = () => {},
): Promise<CheckResult> {
  const file = new LastCheckpointFile(dataDir);
  // Before the snapshot, since a running service would soon have signed a later checkpoint.
  const saved = await file.read();
  return snapshot(async (sql) => {
    const tables = tablesOn(sql);
    const { log, custody, keys } = tables;
    const halt = await custody.halt();
    // A store that is halted only because it was restored or copied has no fault.
    const haltFaults = halt && !isUnproven(halt) ? [{ row: "halts", why: halt.why }] : [];
    const problem = saved && (await file.problemWith(saved, await keys.all()));
    const isOfOrigin = typeof saved === "object" && saved.origin === (await keys.current()).origin;
    const why = problem ?? (isOfOrigin && (await conflictWith(saved, log).catch(messageOf)));
    const result = { ...(await checkRows(tables, onProgress)), halt: halt ? describeHalt(halt) : null };
    return withFaults(result, why ? [{ row: file.path, why }] : haltFaults);
  });
}

export const withFaults = (result: CheckResult, more: CheckResult["faults"]): CheckResult => ({
  ...result,
  fault_count: result.fault_count + more.length,
  faults: [...result.faults, ...more.slice(0, MAX_FAULTS_NAMED)],
});

async function checkRows(tables: Tables, onProgress: OnProgress): Promise<CheckResult> {
  const { sql, log } = tables;
  const { filings, erasures, queuedWithoutFiling } = await census(sql);
  const { entries } = await log.progress();
  const result: CheckResult = {
    filings,
    erasures,
    entries,
    batches: 0,
    anchored_batches: 0,
    halt: null,
    fault_count: 0,
    faults: [],
  };
  const inspect: Inspect = async (row, find) => {
    const why = await Promise.resolve().then(find).catch(messageOf);
    if (why && ++result.fault_count <= MAX_FAULTS_NAMED) result.faults.push({ row, why });
  };
  let done = 0;
  const advance = (rows: number) => {
    done += rows;
    onProgress(done, filings + entries);
  };

  for (const id of queuedWithoutFiling)
    await inspect(`unsealed filing_id ${id}`, () => "Its filing is missing.");
  const threads = new ThreadPool({
    file: packageFile("dist/workers/check-rows-thread.js"),
    size: filings < FILINGS_WORTH_THREADS ? 0 : Math.min(availableParallelism(), MAX_THREADS),
    runHere: checkFiling,
    tasksPerMessage: 50,
  });
  try {
    for await (const { row, why } of threads.map(eachFiling(sql))) {
      if (why) await inspect(row, () => why);
      advance(1);
    }
  } finally {
    await threads.close();
  }
  for (const { sha256, why } of await damagedFiles(sql))
    await inspect(`pinned_files sha256 ${sha256}`, () => why);
  await checkTree(tables, result, inspect, advance);
  return result;
}

async function* eachFiling(sql: Sql): AsyncGenerator<StoredFiling> {
  for await (const page of scanFilings(sql, "all")) yield* page;
}
