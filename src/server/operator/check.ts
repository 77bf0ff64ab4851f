// Recomputes everything that is stored from the records' own bytes, and names each row that disagrees.

import { messageOf } from "../../core/base/display.js";
import { concatBytes, fromHex, fromUtf8, sameBytes } from "../../core/base/encoding.js";
import { readJson } from "../../core/base/json.js";
import { sha256Hex } from "../../core/base/platform.js";
import { entryOf, keyringOfNote, readFilingNote } from "../../core/records/filing-note.js";
import { listedParties, sentencesOf } from "../../core/records/format.js";
import { formatOf } from "../../core/records/kinds.js";
import { fastSignatureCheck } from "../intake/signature-check.js";
import type { LastCheckpointFile } from "../jobs/last-checkpoint-file.js";
import type { Database, Sql } from "../store/database.js";
import { census, inSnapshot, type StoredFiling, scanFilings } from "../store/scan.js";
import { historyOn } from "../store/store.js";
import { checkTree, type Fault, type Inspect } from "./check-log.js";

export interface CheckResult {
  filings: number;
  entries: number;
  batches: number;
  anchored_batches: number;
  fault_count: number;
  /** The first hundred. */
  faults: { row: string; why: string }[];
}

const MAX_FAULTS_NAMED = 100;
type OnProgress = (done: number, total: number) => void;

export async function checkStore(
  database: Database,
  noted: LastCheckpointFile,
  onProgress: OnProgress = () => {},
): Promise<CheckResult> {
  // Outside the snapshot, which a running sealer's note would soon be ahead of.
  const objection = await noted.objectionTo(historyOn(database.sql).log).catch(messageOf);
  const result = await inSnapshot(database, (sql) => checkRows(sql, onProgress));
  if (!objection) return result;
  return {
    ...result,
    fault_count: result.fault_count + 1,
    faults: [...result.faults, { row: noted.path, why: objection }],
  };
}

async function checkRows(sql: Sql, onProgress: OnProgress): Promise<CheckResult> {
  const { log } = historyOn(sql);
  const [{ filings, queuedWithoutFiling }, { entries }] = await Promise.all([census(sql), log.progress()]);
  const result: CheckResult = {
    filings,
    entries,
    batches: 0,
    anchored_batches: 0,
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
    for (const filing of page)
      await inspect(`filings id ${filing.id} (${filing.address})`, () => filingFault(filing));
    advance(page.length);
  }
  await checkTree(sql, result, inspect, advance);
  return result;
}

async function filingFault(filing: StoredFiling): Promise<Fault> {
  if (sha256Hex(filing.record) !== filing.address) return "The record does not hash to its address.";
  const note = readFilingNote(fromUtf8(filing.note));
  if (note.sha256 !== filing.address || note.kind !== filing.kind) return "The note names another record.";
  const [entry, second] = [filing.entry, filing.queuedEntry].filter((stored) => stored !== null);
  if (!entry) return "It is neither in the log nor queued for it.";
  if (second) return "It is in the log, and queued for it again.";
  if (!sameBytes(entry, entryOf(fromHex(filing.address), filing.noteHash)))
    return `The record and note do not give their entry (index ${filing.index}).`;

  const { facts, judge } = formatOf(note.kind).read(readJson(filing.record), { now: note.filed_at });
  const { verdict, refusals } = await judge(keyringOfNote(note), { check: fastSignatureCheck });
  if (!facts || verdict !== "accepted")
    return sentencesOf(refusals)[0] ?? "The filing note lacks a party's key.";
  const columns = {
    identity: filing.identity === facts.identity,
    visibility: filing.visibility === facts.visibility,
    parties: filing.parties.join() === listedParties(facts).join(),
    filed_at: filing.filedAt.getTime() === Date.parse(note.filed_at),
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
