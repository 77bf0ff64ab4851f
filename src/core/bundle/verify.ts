import * as v from "valibot";
import { quoted } from "../base/display.js";
import { fromBase64, toUtf8 } from "../base/encoding.js";
import { InputError } from "../base/errors.js";
import { readJson } from "../base/json.js";
import { sha256, sha256Hex } from "../base/platform.js";
import { fitShape, openObject, readShape, valueOrThrow } from "../base/shape.js";
import { isSignedBy, parseCheckpoint, parseLogKey } from "../log/checkpoint.js";
import { checkInclusion, leafHash } from "../log/tree.js";
import type { Block } from "../ots/block-header.js";
import type { Report } from "../records/agreement/report.js";
import { NEVER_ESTABLISHED } from "../records/agreement/report.js";
import { entryOf, type FilingNote, FilingNoteShape, type Kind } from "../records/filing-note.js";
import { BOUNDARY, CAVEATS, type ReceiptReport } from "../records/receipt/report.js";
import { type Check, type CheckName, failed, failingOnBadInput, ok, unchecked, worstOf } from "./checks.js";
import { type AuditorKeys, type FiledRecord, readFiledRecord } from "./filed-record.js";
import { type Bundle, BundleShape } from "./format.js";
import { type ConfirmedBlock, checkTime } from "./time.js";

/** What the auditor brings. Anyone can make a bundle that agrees with itself. */
export interface VerifyBundleOptions {
  /** The verifier key of each log that you trust. */
  logKey?: string | readonly string[];
  keys?: AuditorKeys | null;
  block?: ConfirmedBlock;
  /** RFC 3339, for a receipt's state; the present by default. */
  now?: string;
}

export interface BundleReport {
  schema: "chirograph-bundle-verify-v1";
  /** The worst of the four checks. */
  verdict: Check["result"];
  checks: Record<CheckName, Check>;
  kind: Kind | null;
  canonical_sha256: string | null;
  /** The record's own report, made with the note's keys. */
  report: Report | ReceiptReport | null;
  /** Set only if `time` is ok and no check failed. */
  block: Block | null;
  does_not_establish: string[];
}

const PARTS = BundleShape.entries;

/** Verifies a bundle offline. Bad input is a report, never an exception. */
export async function verifyBundle(
  input: string | Uint8Array,
  options: VerifyBundleOptions = {},
): Promise<BundleReport> {
  const reading = readJson(input);
  const partsOf = <E extends v.ObjectEntries>(entries: E) => {
    if (reading.fault) throw new InputError(reading.fault.code, reading.fault.why);
    valueOrThrow(fitShape(openObject({ schema: PARTS.schema }), reading.value));
    return valueOrThrow(fitShape(openObject(entries), reading.value));
  };
  const noteOf = () => readFilingNote(partsOf({ note: PARTS.note }).note);
  let filed: { note: FilingNote; record: FiledRecord; sha256: string } | undefined;

  const signatures = await failingOnBadInput(async () => {
    const { record: text } = partsOf({ record: PARTS.record });
    const note = noteOf();
    const record = await readFiledRecord(text, note, { now: options.now ?? new Date().toISOString() });
    filed = { note, record, sha256: sha256Hex(text) };
    return checkSignatures(filed.sha256, record, note);
  });
  const log = await failingOnBadInput(() =>
    checkLog(
      partsOf({ record: PARTS.record, note: PARTS.note, log: PARTS.log }),
      [options.logKey ?? []].flat(),
    ),
  );
  const domains = await failingOnBadInput(() =>
    filed
      ? checkDomains(filed.record, filed.note, options.keys ?? undefined, { signatures, log })
      : signatures,
  );
  const { block, ...time }: Check & { block?: Block } = await failingOnBadInput(() => {
    const parts = partsOf({ log: v.pick(PARTS.log, ["checkpoint"]), ots: PARTS.ots, bitcoin: PARTS.bitcoin });
    const { sha256: named } = noteOf();
    const subject =
      named === filed?.sha256
        ? "The record"
        : "Not the record in this bundle, but the one that its note names,";
    return checkTime(
      parts,
      named,
      parseCheckpoint(parts.log.checkpoint),
      options.block ?? undefined,
      subject,
    );
  });

  const verdict = worstOf([signatures, log, domains, time]);
  return {
    schema: "chirograph-bundle-verify-v1",
    verdict,
    checks: { signatures, log, domains, time },
    kind: filed?.note.kind ?? null,
    canonical_sha256: filed?.sha256 ?? null,
    report: filed?.record.report ?? null,
    block: verdict === "failed" ? null : (block ?? null),
    does_not_establish: filed?.note.kind === "receipt" ? [BOUNDARY, ...CAVEATS] : [...NEVER_ESTABLISHED],
  };
}

export function readFilingNote(text: string): FilingNote {
  const note = readShape(FilingNoteShape, text);
  if (note.fault) throw new InputError("bad_shape", `The filing note is malformed: ${note.fault.why}`);
  return note.value;
}

function checkSignatures(recordSha256: string, { fault, report }: FiledRecord, note: FilingNote): Check {
  if (note.sha256 !== recordSha256)
    return failed("The note names another record: one of the two was changed.");
  if (fault) return failed(`The record does not pass its rules with the note's keys. ${fault}`);
  if (report.canonical_sha256 !== recordSha256) return failed("The record is not in its canonical form.");
  return ok("The record passes its rules, and every signature holds under the keys in the filing note.");
}

async function checkLog(
  { record, note, log }: Pick<Bundle, "record" | "note" | "log">,
  trusted: string[],
): Promise<Check> {
  const key = parseLogKey(log.key);
  const checkpoint = parseCheckpoint(log.checkpoint);
  if (!(await isSignedBy(checkpoint, key)))
    return failed("The checkpoint is not signed by the bundle's log key.");
  const leaf = leafHash(entryOf(sha256(toUtf8(record)), sha256(toUtf8(note))));
  if (!checkInclusion(leaf, log.index, log.inclusion.map(fromBase64), checkpoint)) {
    return failed(`This record and note are not entry ${log.index} of the checkpoint.`);
  }
  if (trusted.length === 0) {
    return unchecked(
      "The entry is in a checkpoint signed by the bundle's own key, which anyone could have made. Give the log key that you had from the operator as --log-key.",
    );
  }
  if (!trusted.some((text) => parseLogKey(String(text).trim()).text === key.text)) {
    return failed("The checkpoint is signed by another log key than any that you gave.");
  }
  return ok(
    `It is entry ${log.index} of ${checkpoint.size} in the log ${quoted(key.origin)}, under the key that you gave.`,
  );
}

function checkDomains(
  record: FiledRecord,
  note: FilingNote,
  keys: AuditorKeys | undefined,
  others: { signatures: Check; log: Check },
): Check {
  const { publishers } = record;
  if (publishers.length === 0) return failed("The record names no readable party.");
  const offDomain = publishers.find(({ isOnDomain }) => !isOnDomain);
  if (offDomain)
    return failed(
      `The key of ${offDomain.domain} is at ${quoted(offDomain.keyUrl)}, which is not on that domain.`,
    );
  const stray = note.keys.find(({ url }) => !publishers.some(({ keyUrl }) => keyUrl === url));
  if (stray) return failed(`The note holds a key from ${quoted(stray.url)}, which is no party's key_url.`);

  const compared = note.keys.map((seen) => ({ seen, given: keys && record.auditorsKey(keys, seen) }));
  const differing = compared.find(({ seen, given }) => given !== undefined && given !== seen.public_key);
  if (differing)
    return failed(
      `The key that you gave for ${quoted(differing.seen.url)} is not the one in the filing note.`,
    );

  const names = publishers.map(({ domain }) => domain).join(" and ");
  if (others.signatures.result !== "ok")
    return unchecked("Keys tie a record to domains only once its signatures hold.");
  if (compared.every(({ given }) => given !== undefined))
    return ok(`The signing keys are the ones that you gave for ${names}.`);
  if (others.log.result === "ok")
    return ok(
      `On the word of the log's operator, these keys were served by ${names} when the record was filed.`,
    );
  const flags = note.kind === "receipt" ? "--keys with --keys-origin" : "--keys";
  return unchecked(
    `Nothing of yours ties these keys to ${names}. Give --log-key to take the operator's word, or every key as ${flags}.`,
  );
}
