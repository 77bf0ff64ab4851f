// The only way to a verdict. `verifyBundle`, `verifyAgreement`, `verifyReceipt` and `verifyOts` are views of its report.

import { failed } from "../core/base/checks.js";
import { type JsonReading, MAX_JSON_BYTES, readJson } from "../core/base/json.js";
import { looksLikeProof } from "../core/ots/codec.js";
import type { Report as RuleBookReport } from "../core/records/agreement/report.js";
import { isBundle } from "../core/records/bundle.js";
import { formatOf, formatOfFile, recognisedFormat, startOfText } from "../core/records/kinds.js";
import { originOf } from "../core/records/receipt/shapes.js";
import type { ReceiptReport as SymbolonReport } from "../core/records/receipt/verify.js";
import { verifyBundleFile } from "./bundle.js";
import { isDealFile, verifyDeal } from "./deal.js";
import { unusedInputs } from "./inputs.js";
import { verifyRecord } from "./record.js";
import {
  type BundleReport,
  type Hints,
  type Report,
  reportOn,
  type Verification,
  withFormatMembers,
  withHints,
} from "./report.js";
import { type ProofReport, verifyTimestamp } from "./timestamp.js";
import { type Content, readTrust, type Trust, type VerifyOptions } from "./trust.js";

type Verifier = (reading: JsonReading, trust: Trust) => Promise<Verification>;

/** Whether a file is a record, a bundle or a deal file, however damaged. */
export const isSignedEvidence = (reading: JsonReading): boolean =>
  isDealFile(reading) || isBundle(reading) || recognisedFormat(reading) !== undefined;

function verifierOf(reading: JsonReading): Verifier {
  if (isDealFile(reading)) return verifyDeal;
  return isBundle(reading) ? verifyBundleFile : asRecordOf(formatOfFile(reading).kind);
}

const verifyAnyKind: Verifier = async (reading, trust) => {
  if (looksLikeProof(reading.bytes)) return verifyTimestamp(reading.bytes, trust);
  const verification = await verifierOf(reading)(reading, trust);
  const cause = whyUnreadable(reading);
  if (!cause) return verification;
  const { evidence, report, refusals } = verification.report;
  const found = { evidence, report, refusals, checks: { file: failed(cause) }, nothing_checked: cause };
  return { report: reportOn(found), used: [] };
};

/** For front ends, which word their own hints and need more than the report. */
export async function examine(
  evidence: Content,
  trust: Trust,
  verifier = verifyAnyKind,
): Promise<Verification> {
  const verification = await verifier(readJson(evidence), trust);
  // Only the whole audit knows whether an input was unused.
  if (!trust.isShared) verification.report.unused = unusedInputs(trust, verification.used);
  return verification;
}

const OPTION_HINTS: Hints = {
  logKey: "Give the key that you had from the log's operator as the logKey option.",
  keys: "Give them as the keys option.",
  block: "Give it as the block option.",
  header: "Give them as the block and header options.",
  file: "Give it as the file option.",
  bundle: "Verify its bundle instead.",
  upgrade: "Fetch it again later.",
};

async function reportBy<R>(verifier: Verifier, evidence: Content, options: VerifyOptions | undefined) {
  const { report } = await examine(evidence, readTrust(options ?? {}), verifier);
  return withHints(report, OPTION_HINTS) as Report & R;
}

/** Verifies a bundle, a record, a deal file or a timestamp proof, offline. Bad input is a report, never an exception. */
export const verify = (evidence: Content, trust?: VerifyOptions): Promise<Report> =>
  reportBy(verifyAnyKind, evidence, trust);

export type AgreementReport = Report & RuleBookReport;
export type ReceiptReport = Report & SymbolonReport;

/** Anything but a bundle fails. */
export const verifyBundle = (bundle: Content, trust?: VerifyOptions): Promise<BundleReport> =>
  reportBy(verifyBundleFile, bundle, trust);

const asRecordOf =
  (kind: string): Verifier =>
  (reading, trust) =>
    verifyRecord(reading, formatOf(kind), trust);

/** Its `verdict` is the rule book's, which accepts a v1.1 record on the keys inside it. `result` asks for more. */
export const verifyAgreement = (record: Content, trust?: VerifyOptions): Promise<AgreementReport> =>
  reportBy<RuleBookReport>(asRecordOf("agreement"), record, trust).then(withFormatMembers);

/** Its `verdict` is Symbolon's, which fails closed: a malformed copy of the issuer's document makes it `invalid`. */
export async function verifyReceipt(receipt: Content, trust?: VerifyOptions): Promise<ReceiptReport> {
  const report = withFormatMembers(await reportBy<SymbolonReport>(asRecordOf("receipt"), receipt, trust));
  const [copy] = [trust?.keys ?? []]
    .flat()
    .filter((keys) => originOf(String(Object(keys).origin)) === report.issuer_origin);
  const [mistake] = readTrust({ keys: copy }).mistakes;
  if (!mistake || report.verdict !== "incomplete") return report;
  return { ...report, verdict: "invalid", step: "signatures", why: mistake.error.message };
}

export const verifyOts = (proof: Uint8Array, trust?: VerifyOptions): Promise<ProofReport> =>
  reportBy(({ bytes }, given) => verifyTimestamp(bytes, given), proof, trust);

/** What people pick by mistake, by how it begins once its bytes are read as text. */
const OTHER_FILES: [RegExp, string][] = [
  [/^\s*$/, "It is empty."],
  [/^(\uFFFDPNG|\uFFFD{3}|GIF8|RIFF)/, "It is a picture."],
  [/^%PDF/, "It is a PDF document."],
  [/^PK\W/, "It is a ZIP archive, or an office document."],
  [/^\s*</, "It is a web page, or other markup."],
  [/^\s*-----BEGIN /, "It is a key or a certificate."],
];

/** Why a file is no evidence at all. That is a mistake in choosing or copying it, and no finding about any record. */
function whyUnreadable(reading: JsonReading): string | undefined {
  const { value, fault } = reading;
  if (value) {
    if (isSignedEvidence(reading)) return undefined;
    const holdsKeys = Object.keys(value).some((name) => /^(https:|keys$|public_key)/.test(name));
    return holdsKeys
      ? "It holds keys. Give it as your keys, together with the record or bundle to check."
      : "It is JSON, but has none of the members of a record or a bundle.";
  }
  // A repeated name or endless nesting is a way to make readers disagree, so it does count against a record.
  if (isSignedEvidence(reading) && (fault.code === "duplicate_json_key" || fault.code === "too_deep"))
    return undefined;
  const start = startOfText(reading);
  const other = OTHER_FILES.find(([pattern]) => pattern.test(start))?.[1];
  if (other || reading.bytes.length > MAX_JSON_BYTES) return other ?? fault.why;
  const isCutShort = start.trimStart().startsWith("{") && !reading.bytes.subarray(-3).includes(CLOSING_BRACE);
  return isCutShort ? `${fault.why} It may have been cut short; get a fresh copy.` : fault.why;
}

const CLOSING_BRACE = 0x7d;
