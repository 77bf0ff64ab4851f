// A record as its filing note presents it. This is the one place where the two formats are told apart.

import type { SignatureCheck } from "../base/ed25519.js";
import { InputError } from "../base/errors.js";
import { readJson } from "../base/json.js";
import { fitShape, valueOrThrow } from "../base/shape.js";
import { examineAgreement } from "../records/agreement/examine.js";
import { type KeySet, lookUp } from "../records/agreement/key-set.js";
import type { Report } from "../records/agreement/report.js";
import { judgeAgreement } from "../records/agreement/verify.js";
import type { FilingNote, SeenKey } from "../records/filing-note.js";
import type { ReceiptReport } from "../records/receipt/report.js";
import { IssuerKeysShape } from "../records/receipt/shapes.js";
import {
  examineReceipt,
  judgeReceipt,
  type LabelledKeys,
  readLabelledKeys,
} from "../records/receipt/verify.js";

/** A key set for an agreement; a labelled key document for a receipt. */
export type AuditorKeys = KeySet | LabelledKeys;

export const isLabelled = (keys: AuditorKeys): keys is LabelledKeys => Object.hasOwn(keys, "document");

export interface FiledRecord {
  report: Report | ReceiptReport;
  /** Why the record does not pass its rules with the note's keys, if it does not. */
  fault: string | undefined;
  /** Who should publish keys, and where. Empty if the record is unreadable. */
  publishers: { domain: string; keyUrl: string; isOnDomain: boolean }[];
  /** The auditor's own word on one of the note's keys, if there is any. */
  auditorsKey(keys: AuditorKeys, seen: SeenKey): string | undefined;
}

export interface ReadOptions {
  /** For a receipt's state. */
  now: string;
  recorderDomain?: string;
  check?: SignatureCheck;
}

export const readFiledRecord = (
  record: string | Uint8Array,
  note: FilingNote,
  options: ReadOptions,
): Promise<FiledRecord> => (note.kind === "agreement" ? readAgreement : readReceipt)(record, note, options);

async function readAgreement(
  record: string | Uint8Array,
  note: FilingNote,
  { recorderDomain, check }: ReadOptions,
): Promise<FiledRecord> {
  const examination = examineAgreement(readJson(record), { now: note.filed_at, recorderDomain });
  const keys = Object.fromEntries(note.keys.map(({ url, public_key }) => [url, public_key]));
  const report = await judgeAgreement(examination, { keys }, check);
  const refusal =
    report.refusals.map(({ code, why }) => `${code}: ${why}`)[0] ?? "The note lacks the parties' keys.";
  const twoKeysForOneUrl = note.keys.some(({ url, public_key }) => keys[url] !== public_key);
  return {
    report,
    fault:
      report.verdict !== "accepted"
        ? refusal
        : twoKeysForOneUrl
          ? "The note gives two keys for one URL."
          : undefined,
    publishers: (examination.record?.parties ?? []).flatMap(({ domain, keyUrl, keyUrlOnDomain }) =>
      domain && keyUrl ? [{ domain, keyUrl, isOnDomain: keyUrlOnDomain === true }] : [],
    ),
    auditorsKey(given, { url }) {
      if (isLabelled(given))
        throw new InputError(
          "wrong_kind",
          "The keys given are a receipt issuer's; an agreement needs a key set.",
        );
      return lookUp(given, url)?.publicKey;
    },
  };
}

async function readReceipt(
  record: string | Uint8Array,
  note: FilingNote,
  { now, check }: ReadOptions,
): Promise<FiledRecord> {
  const examination = examineReceipt(readJson(record));
  const keys = note.keys.map(({ kid, public_key }) => ({ kid, alg: "ed25519", pub: public_key }));
  const report = await judgeReceipt(
    examination,
    fitShape(IssuerKeysShape, { spec_version: "0.1", keys }),
    now,
    check,
  );
  const { examined } = examination;
  return {
    report,
    fault: report.verdict === "invalid" ? `${report.step}: ${report.why}` : undefined,
    publishers: examined
      ? [
          {
            domain: examined.origin,
            keyUrl: examined.receipt.issuer.key_url,
            isOnDomain: report.steps.schema === "passed",
          },
        ]
      : [],
    auditorsKey(given, { kid }) {
      if (!isLabelled(given)) return undefined;
      return valueOrThrow(readLabelledKeys(given, examined?.origin ?? "")).keys.find((key) => key.kid === kid)
        ?.pub;
    },
  };
}
