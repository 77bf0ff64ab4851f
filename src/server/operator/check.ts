// Recomputes everything that is stored from the records' own bytes, and names each row that disagrees.
import { availableParallelism } from "node:os";
import { messageOf } from "../../core/base/display.js";
import { packageFile } from "../../disk/package-files.js";
import { ThreadPool } from "../../disk/threads.js";
import type { BitcoinSource } from "../../net/bitcoin.js";
import { Unreachable } from "../../net/unreachable.js";
import { followBlock } from "../jobs/batch-proof.js";
import { sharedHeaders } from "../jobs/upgrade.js";
import type { Database, Sql } from "../store/database.js";
import { census, damagedFiles, type StoredFiling, scanFilings } from "../store/scan.js";
import { historyOn, storeOn } from "../store/store.js";
import type { OnProgress } from "./access.js";
import { checkFiling } from "./check-filing.js";
import { checkTree, haltCheck, type Inspect } from "./check-log.js";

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
export type Snapshot = <T>(read: (sql: Sql) => Promise<T>) => Promise<T>;

export async function checkStore(
  snapshot: Snapshot,
  dataDir: string,
  onProgress: OnProgress = () => {},
): Promise<CheckResult> {
  // Before the snapshot, since a running service would soon have signed a later checkpoint.
  const findHalt = await haltCheck(dataDir);
  return snapshot(async (sql) => {
    const { halt, faults } = await findHalt(sql);
    return withFaults({ ...(await checkRows(sql, onProgress)), halt }, faults);
  });
}

export const withFaults = (result: CheckResult, more: CheckResult["faults"]): CheckResult => ({
  ...result,
  fault_count: result.fault_count + more.length,
  faults: [...result.faults, ...more.slice(0, MAX_FAULTS_NAMED)],
});

async function checkRows(sql: Sql, onProgress: OnProgress): Promise<CheckResult> {
  const { log } = historyOn(sql);
  const [{ filings, erasures, queuedWithoutFiling }, { entries }] = await Promise.all([
    census(sql),
    log.progress(),
  ]);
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
  await checkTree(sql, result, inspect, advance);
  return result;
}

async function* eachFiling(sql: Sql): AsyncGenerator<StoredFiling> {
  for await (const page of scanFilings(sql, "all")) yield* page;
}

// `check --online`: looks at every anchor's block again, however old, and withdraws those that were replaced.

export interface AnchorCheck {
  /** Blocks whose headers were compared. */
  checked: number;
  /** Blocks whose headers could not be fetched, and the last reason. */
  unchecked: number;
  whyUnchecked: string | null;
  faults: { row: string; why: string }[];
}

/** After this many in a row the source is taken to be down, rather than waited for once for each block. */
const MAX_FAILURES = 3;

export async function checkAnchors(
  database: Database,
  { bitcoin }: { bitcoin: BitcoinSource },
  onProgress: (done: number, total: number) => void = () => {},
): Promise<AnchorCheck> {
  const store = storeOn(database);
  const headerAt = sharedHeaders(store.blockHeaders, bitcoin, 0);
  const blocks = await store.anchoring.anchorBlocks();
  const result: Omit<AnchorCheck, "unchecked"> = { checked: 0, whyUnchecked: null, faults: [] };
  let failures = 0;

  for (const [i, place] of blocks.entries()) {
    onProgress(i, blocks.length);
    if (place.network !== bitcoin.network) {
      result.whyUnchecked = `Block ${place.height} is on ${place.network}, but BITCOIN_NETWORK is ${bitcoin.network}`;
      continue;
    }
    try {
      for (const { size, isWithdrawn } of await followBlock(store, place, await headerAt(place.height))) {
        const outcome = isWithdrawn
          ? "Its attestation is now withdrawn, and a running worker will anchor the batch again if it has no other."
          : "Its attestation holds in the new block, whose header is now stored.";
        result.faults.push({
          row: `proofs size ${size}`,
          why: `Block ${place.height} has been replaced. ${outcome}`,
        });
      }
      result.checked++;
      failures = 0;
    } catch (error) {
      if (!(error instanceof Unreachable)) throw error;
      result.whyUnchecked = error.message;
      if (++failures === MAX_FAILURES) break;
    }
  }
  return { ...result, unchecked: blocks.length - result.checked };
}
