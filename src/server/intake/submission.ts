// Each format, reduced to what filing needs. From here on, agreements and receipts are handled alike.

import { fromHex, toUtf8 } from "../../core/base/encoding.js";
import type { JsonReading } from "../../core/base/json.js";
import { sha256 } from "../../core/base/platform.js";
import { examineForFiling } from "../../core/records/agreement/examine.js";
import type { Report } from "../../core/records/agreement/report.js";
import { judgeAgreement } from "../../core/records/agreement/verify.js";
import type { Kind, SeenKey } from "../../core/records/filing-note.js";
import type { ReceiptReport } from "../../core/records/receipt/report.js";
import { examineReceipt, judgeReceipt } from "../../core/records/receipt/verify.js";
import type { RecordFacts } from "../store/filings.js";
import type { Sighting } from "./key-cache.js";
import { fastSignatureCheck } from "./signature-check.js";

export interface Judgement {
  verdict: "accepted" | "refused" | "incomplete";
  report: Report | ReceiptReport;
  /** The keys that the verdict rests on, for the filing note. */
  keys: SeenKey[];
}

export interface Submission {
  /** Undefined if the text is too far gone to have an address. */
  readable?: { facts: RecordFacts; text: string; keyUrls: string[] };
  /** Judges with those keys that could be had, by URL. */
  judge(sightings: ReadonlyMap<string, Sighting>): Promise<Judgement>;
}

export const submissionOf = (
  kind: Kind,
  reading: JsonReading,
  now: string,
  recorderDomain?: string,
): Submission =>
  kind === "agreement" ? agreementSubmission(reading, now, recorderDomain) : receiptSubmission(reading, now);

const seenAt = ({ at }: Sighting) => new Date(at).toISOString();

function agreementSubmission(
  reading: JsonReading,
  now: string,
  recorderDomain: string | undefined,
): Submission {
  const examination = examineForFiling(reading, { now, recorderDomain });
  const { record } = examination;
  return {
    readable: record && {
      text: record.canonicalText,
      keyUrls: record.parties.flatMap(({ keyUrl }) => keyUrl ?? []),
      facts: {
        kind: "agreement",
        address: record.canonicalSha256,
        identity: record.signingSha256,
        visibility: record.visibility,
        parties: record.visibility === "public" ? record.parties.flatMap(({ domain }) => domain ?? []) : [],
        record: record.canonicalBytes,
      },
    },
    async judge(sightings) {
      const keys = [...sightings].flatMap(([url, sighting]) =>
        sighting.served.kind === "agreement"
          ? [{ url, public_key: sighting.served.publicKey, seen_at: seenAt(sighting) }]
          : [],
      );
      const keySet =
        keys.length > 0
          ? Object.fromEntries(keys.map(({ url, public_key }) => [url, public_key]))
          : undefined;
      const report = await judgeAgreement(examination, { keys: keySet }, fastSignatureCheck);
      // Offline, v1.1 is accepted on its embedded keys alone. Filing needs them seen on their domains.
      const verdict =
        report.verdict === "accepted" && !report.key_urls_checked ? "incomplete" : report.verdict;
      return { verdict, report, keys };
    },
  };
}

const RECEIPT_VERDICTS = { valid: "accepted", invalid: "refused", incomplete: "incomplete" } as const;

function receiptSubmission(reading: JsonReading, now: string): Submission {
  const examination = examineReceipt(reading);
  const { examined } = examination;
  const events = examined?.receipt.events ?? [];
  const url = examined?.receipt.issuer.key_url ?? "";
  return {
    readable: examined && {
      text: examined.canonicalText,
      keyUrls: [url],
      facts: {
        kind: "receipt",
        address: examined.canonicalSha256,
        identity: examined.canonicalSha256,
        visibility: "unlisted",
        parties: [],
        record: toUtf8(examined.canonicalText),
        version: {
          series: sha256(toUtf8(`${examined.origin}\n${examined.receipt.receipt_id}`)),
          history: fromHex(events.map(({ hash }) => hash.slice("sha256:".length)).join("")),
        },
      },
    },
    async judge(sightings) {
      const sighting = sightings.get(url);
      const document = sighting?.served.kind === "receipt" ? sighting.served.document : undefined;
      const report = await judgeReceipt(
        examination,
        document && { value: document },
        now,
        fastSignatureCheck,
      );
      const used = document?.keys.filter(({ kid }) => events.some((event) => event.kid === kid)) ?? [];
      const keys = sighting
        ? used.map(({ kid, pub }) => ({ url, kid, public_key: pub, seen_at: seenAt(sighting) }))
        : [];
      return { verdict: RECEIPT_VERDICTS[report.verdict], report, keys };
    },
  };
}

export const refusalCodes = (report: Report | ReceiptReport): string[] =>
  "refusals" in report ? [...new Set(report.refusals.map(({ code }) => code))] : [report.step ?? "schema"];
