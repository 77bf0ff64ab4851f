// Recomputes everything that is stored from the records' own bytes, and names each row that disagrees.

import { messageOf } from "../../core/base/display.js";
import { concatBytes, fromHex, fromUtf8, sameBytes } from "../../core/base/encoding.js";
import { readJson } from "../../core/base/json.js";
import { sha256, sha256Hex } from "../../core/base/platform.js";
import { entryOf, type FilingNote, keyringOfNote, readFilingNote } from "../../core/records/filing-note.js";
import { listedParties, sentencesOf } from "../../core/records/format.js";
import { formatOf } from "../../core/records/kinds.js";
import { fastSignatureCheck } from "../intake/signature-check.js";
import type { Sql } from "../store/database.js";
import { census, damagedFiles, type StoredFiling, scanFilings } from "../store/scan.js";
import { historyOn } from "../store/store.js";
import type { OnProgress } from "./access.js";
import { checkTree, type Fault, haltCheck, type Inspect } from "./check-log.js";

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
const EMPTY_HASH = sha256(new Uint8Array());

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
  for await (const page of scanFilings(sql, "all")) {
    const faults = await Promise.all(page.map((filing) => filingFault(filing).catch(messageOf)));
    for (const [i, { id, address }] of page.entries())
      await inspect(`filings id ${id} (${address})`, () => faults[i]);
    advance(page.length);
  }
  for (const { sha256, why } of await damagedFiles(sql))
    await inspect(`pinned_files sha256 ${sha256}`, () => why);
  await checkTree(sql, result, inspect, advance);
  return result;
}

async function filingFault(filing: StoredFiling): Promise<Fault> {
  if (filing.isErased) return remnantFault(filing) ?? entryFault(filing);
  if (sha256Hex(filing.record) !== filing.address) return "The record does not hash to its address.";
  const note = readFilingNote(fromUtf8(filing.note));
  if (note.sha256 !== filing.address || note.kind !== filing.kind)
    return "The filing note names another record.";
  return entryFault(filing) ?? recordFault(filing, note);
}

const remnantFault = ({ record, note, parties, pins }: StoredFiling): Fault =>
  record.length + note.length + parties.length + pins.length > 0
    ? "It is erased, but part of it is still stored."
    : undefined;

function entryFault(filing: StoredFiling): Fault {
  const [entry, second] = [filing.entry, filing.queuedEntry].filter((stored) => stored !== null);
  // The journal leaves a blank filing for a record that was erased after this database's time.
  if (!entry && filing.isErased && sameBytes(filing.noteHash, EMPTY_HASH)) return undefined;
  if (!entry) return "It is neither in the log nor queued for it.";
  if (second) return "It is in the log, and queued for it again.";
  return sameBytes(entry, entryOf(fromHex(filing.address), filing.noteHash))
    ? undefined
    : `The record and its filing note do not give their entry (index ${filing.index}).`;
}

async function recordFault(filing: StoredFiling, note: FilingNote): Promise<Fault> {
  const { facts, judge } = formatOf(note.kind).read(readJson(filing.record), { now: note.filed_at });
  const { verdict, refusals } = await judge(keyringOfNote(note), { check: fastSignatureCheck });
  if (!facts || verdict !== "accepted")
    return sentencesOf(refusals)[0] ?? "The filing note lacks a party's key.";
  const columns = {
    identity: filing.identity === facts.identity,
    visibility: filing.visibility === facts.visibility,
    parties: filing.parties.join() === listedParties(facts).join(),
    filed_at: filing.filedAt.getTime() === Date.parse(note.filed_at),
    "row in pins": filing.pins.every((held) => facts.pins.some(({ sha256 }) => sha256 === held)),
    "receipt_versions row": sameBytes(
      joined(filing.series, filing.history),
      joined(facts.version?.series, facts.version?.history),
    ),
  };
  const wrong = Object.entries(columns).find(([, isRight]) => !isRight);
  return wrong && `Its ${wrong[0]} does not follow from the record.`;
}

const joined = (...parts: (Uint8Array | null | undefined)[]) =>
  concatBytes(...parts.flatMap((part) => part ?? []));
