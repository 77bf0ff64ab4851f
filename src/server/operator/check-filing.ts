// Checks one stored filing. It needs no database, so it runs on any thread.
import { messageOf } from "../../core/base/display.js";
import { fromHex, fromUtf8, sameBytes, toHex } from "../../core/base/encoding.js";
import { readJson } from "../../core/base/json.js";
import { sha256, sha256Hex } from "../../core/base/platform.js";
import { entryOf, type FilingNote, keyringOfNote, readFilingNote } from "../../core/records/filing-note.js";
import { listedParties, sentencesOf } from "../../core/records/format.js";
import { formatOf } from "../../core/records/kinds.js";
import { fastSignatureCheck } from "../intake/signature-check.js";
import type { StoredFiling } from "../store/scan.js";

export type Fault = string | undefined;

const EMPTY_HASH = sha256(new Uint8Array());

export const checkFiling = async (filing: StoredFiling): Promise<{ row: string; why: Fault }> => ({
  row: `filings id ${filing.id} (${filing.address})`,
  why: await filingFault(filing).catch(messageOf),
});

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
    "receipt_versions row":
      hexOf(filing.series) === facts.version?.series && hexOf(filing.history) === facts.version?.history,
  };
  const wrong = Object.entries(columns).find(([, isRight]) => !isRight);
  return wrong && `Its ${wrong[0]} does not follow from the record.`;
}

const hexOf = (bytes: Uint8Array | null) => (bytes ? toHex(bytes) : undefined);
