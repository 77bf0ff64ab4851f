// Recomputes everything that is stored from the records' own bytes, and names each row that disagrees.

import { messageOf } from "../../core/base/display.js";
import { concatBytes, fromHex, fromUtf8, sameBytes, toHex } from "../../core/base/encoding.js";
import { readJson } from "../../core/base/json.js";
import { sha256Hex } from "../../core/base/platform.js";
import { readFiledRecord } from "../../core/bundle/filed-record.js";
import { depthLeftForCalendars } from "../../core/bundle/record-proof.js";
import { readFilingNote } from "../../core/bundle/verify.js";
import {
  isSignedBy,
  type LogKey,
  parseCheckpoint,
  parseLogKey,
  stampedDigest,
} from "../../core/log/checkpoint.js";
import { Frontier } from "../../core/log/frontier.js";
import { leafHash } from "../../core/log/tree.js";
import { hasProofOfWork, parseHeader } from "../../core/ots/block-header.js";
import { decodeTimestamp } from "../../core/ots/codec.js";
import { claimsOf, depthOf } from "../../core/ots/timestamp.js";
import { entryOf } from "../../core/records/filing-note.js";
import { fastSignatureCheck } from "../intake/signature-check.js";
import { submissionOf } from "../intake/submission.js";
import type { LastCheckpointFile } from "../jobs/last-checkpoint-file.js";
import type { Batch } from "../store/batches.js";
import type { Database, Sql } from "../store/database.js";
import { census, inSnapshot, type StoredFiling, scanEntries, scanFilings } from "../store/scan.js";
import { historyOn } from "../store/store.js";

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
type Fault = string | undefined;
type Inspect = (row: string, find: () => Fault | Promise<Fault>) => Promise<void>;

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

  const { fault } = await readFiledRecord(filing.record, note, {
    now: note.filed_at,
    check: fastSignatureCheck,
  });
  if (fault) return fault;
  const facts = submissionOf(filing.kind, readJson(filing.record), note.filed_at).readable?.facts;
  const columns = {
    identity: filing.identity === facts?.identity,
    visibility: filing.visibility === facts?.visibility,
    parties: filing.parties.join() === facts?.parties.join(),
    filed_at: filing.filedAt.getTime() === Date.parse(note.filed_at),
    "receipt_versions row": sameBytes(
      joined(filing.series, filing.history),
      joined(facts?.version?.series, facts?.version?.history),
    ),
  };
  const wrong = Object.entries(columns).find(([, isRight]) => !isRight);
  return wrong && `Its ${wrong[0]} does not follow from the record.`;
}

const joined = (...parts: (Uint8Array | null | undefined)[]) =>
  concatBytes(...parts.flatMap((part) => part ?? []));

async function checkTree(
  sql: Sql,
  result: CheckResult,
  inspect: Inspect,
  advance: (rows: number) => void,
): Promise<void> {
  const history = historyOn(sql);
  const keyText = (await history.log.key()) ?? "";
  const batches = history.batches.all();
  const tree = new Frontier();
  let batch = (await batches.next()).value;
  let sealed = 0;
  // One damaged entry spoils every node above it and every later root. Only the first row is the one to repair.
  let isSpoilt = false;

  for await (const page of scanEntries(sql)) {
    for (const { index, filingId, hasFiling, entry, nodes } of page) {
      const row = `log_entries index ${index}`;
      if (!hasFiling) await inspect(row, () => `Its filing, id ${filingId}, is missing.`);
      if (index !== tree.size)
        return inspect(
          `log_entries index ${tree.size}`,
          () => "The row is missing, so nothing after it can be checked.",
        );
      if (!sameBytes(concatBytes(...tree.append(leafHash(entry))), nodes) && !isSpoilt) {
        isSpoilt = true;
        await inspect(row, () => "Its tree nodes do not follow from the entries up to it.");
      }
      if (batch?.size !== tree.size) continue;
      const [current, firstIndex] = [batch, sealed];
      await inspect(`batches size ${current.size}`, () =>
        checkpointFault(current, firstIndex, tree.root, parseLogKey(keyText)),
      );
      await inspect(`proofs size ${current.size}`, () => proofFault(current));
      result.batches++;
      if (current.anchored) result.anchored_batches++;
      sealed = current.size;
      batch = (await batches.next()).value;
    }
    advance(page.length);
  }
  if (batch) await inspect(`batches size ${batch.size}`, () => `The log has only ${tree.size} entries.`);
}

async function checkpointFault(
  batch: Batch,
  firstIndex: number,
  root: Uint8Array,
  key: LogKey,
): Promise<Fault> {
  const text = fromUtf8(batch.checkpoint);
  const checkpoint = parseCheckpoint(text);
  if (checkpoint.text !== text || !(await isSignedBy(checkpoint, key)))
    return "The checkpoint is not as the log's key signed it.";
  if (checkpoint.size !== batch.size || !sameBytes(checkpoint.root, root))
    return "The entries do not give the checkpoint's root.";
  return batch.firstIndex === firstIndex
    ? undefined
    : `It starts at ${batch.firstIndex}, but the batch before it ends at ${firstIndex}.`;
}

function proofFault({ size, checkpoint, proof, anchored, branches }: Batch): Fault {
  if (anchored === null) return "The row is missing, so the batch would never be stamped.";
  if (anchored !== branches.some(({ anchor }) => anchor))
    return "Its anchored column disagrees with its branches.";
  const timestamp = proof && decodeTimestamp(proof, stampedDigest(parseCheckpoint(fromUtf8(checkpoint))));
  if (timestamp && depthOf(timestamp) > depthLeftForCalendars(size))
    return "The proof is too deep for a record's .ots.";

  const expected = new Set<string>();
  for (const { uri, commitment, anchor } of branches) {
    expected.add(`${uri} ${commitment}`);
    if (!anchor) continue;
    const header = parseHeader(anchor.header);
    if (!hasProofOfWork(header, anchor.network))
      return `The header of block ${anchor.height} lacks its proof of work.`;
    expected.add(`${anchor.height} ${toHex(header.merkleRoot)}`);
  }
  const claims = timestamp ? claimsOf(timestamp) : [];
  const found = new Set(
    claims.map(
      (claim) =>
        `${claim.kind === "bitcoin" ? claim.height : claim.kind === "pending" && claim.uri} ${toHex(claim.message)}`,
    ),
  );
  const isSame = found.size === expected.size && [...found].every((claim) => expected.has(claim));
  return isSame ? undefined : "The proof does not lead to the commitments and block headers in its branches.";
}
