import { readShape } from "../../base/shape.js";
import type {
  Judgement,
  KeyDocumentFormat,
  Keyring,
  Pin,
  Publisher,
  RecordFacts,
  RecordFormat,
} from "../format.js";
import { describeAgreement } from "./describe.js";
import { type ExaminedRecord, examineAgreement } from "./examine.js";
import { KeyDocumentShape, type KeySet } from "./key-set.js";
import { claimsOf } from "./offer.js";
import { RefusedError } from "./remarks.js";
import { LIMITS, type Report } from "./report.js";
import { judgeAgreement } from "./verify.js";

export const AGREEMENT_KEYS: KeyDocumentFormat = {
  kind: "agreement",
  wellKnownPath: "/.well-known/agreement-key.json",
  redirects: 0,
  read(bytes) {
    const { value, fault } = readShape(KeyDocumentShape, bytes);
    if (fault) return { fault };
    const { public_key_ed25519_b64: publicKey, succession } = value;
    return { value: [succession ? { publicKey, succession } : { publicKey }] };
  },
};

/** A new filing needs the key that is served now, so a chain of handovers from an earlier key does not help it. */
export const keysToJudgeBy = (keys: Keyring | undefined, isNewFiling = false): Keyring | undefined =>
  keys && isNewFiling
    ? new Map([...keys].map(([url, served]) => [url, served.map(({ publicKey }) => ({ publicKey }))]))
    : keys;

export const agreementFormat: RecordFormat<Report> = {
  kind: "agreement",
  title: "Agreement",
  hasPublication: true,
  readBy: "address_or_feed",
  termsMember: "terms",
  recognises: (value) =>
    (typeof value.schema === "string" && value.schema.startsWith("a2a-agreement")) || "parties" in value,
  trace: /"(a2a-agreement-v[\d.]+|agreed_at)"/,
  keyDocument: AGREEMENT_KEYS,
  read(reading, { filedAt, recorderDomain, isNewFiling, refusedFor = [] }) {
    const examination = examineAgreement(reading, { now: filedAt, recorderDomain }, isNewFiling);
    for (const { code, why } of refusedFor) examination.remarks.refuse(code, "", why);
    const facts = examination.record && factsOf(examination.record);
    return {
      facts,
      refusalToRead: () => new RefusedError(examination.remarks.refusals),
      async judge(keys, options) {
        const report = await judgeAgreement(examination, keysToJudgeBy(keys, isNewFiling), options);
        const keysUsed: Judgement["keysUsed"] = [];
        for (const { keyUrl: url } of facts?.publishers ?? [])
          for (const { publicKey } of keys?.get(url) ?? []) keysUsed.push({ url, publicKey });
        return judgementOf(report, keysUsed);
      },
    };
  },
  describe: describeAgreement,
  limits: LIMITS,
};

function factsOf(record: ExaminedRecord): RecordFacts {
  const { offer, amends, ends, disclosureSha256 } = record;
  const replaced = amends ?? ends;
  const domains: string[] = [];
  const publishers: Publisher[] = [];
  const pins: Pin[] = [];
  for (const { domain, keyUrl, keyUrlOnDomain, publicKey, conductHash, cardHash } of record.parties) {
    if (!domain) continue;
    domains.push(domain);
    if (keyUrl) publishers.push({ domain, keyUrl, isOnDomain: keyUrlOnDomain === true, publicKey });
    if (conductHash) pins.push({ sha256: conductHash, what: "conduct_record", by: domain });
    if (cardHash) pins.push({ sha256: cardHash, what: "agent_card", by: domain });
    if (disclosureSha256) pins.push({ sha256: disclosureSha256, what: "terms", by: domain });
  }
  return {
    kind: "agreement",
    address: record.canonicalSha256,
    identity: record.signingSha256,
    record: record.canonicalBytes,
    visibility: record.visibility,
    publishers,
    pins,
    claims: claimsOf(record, record.agreementId, domains),
    fileBy: offer?.file_by,
    recorder: offer && record.recorder,
    replaces: replaced ? { identity: replaced, ends: ends !== undefined } : undefined,
    lowerBound: record.lowerBound,
  };
}

export const keySetOf = (keys: Keyring): KeySet =>
  Object.fromEntries(
    [...keys].map(([url, [key]]) => [
      url,
      { public_key_ed25519_b64: key?.publicKey ?? "", succession: key?.succession },
    ]),
  );

function judgementOf(report: Report, keysUsed: Judgement["keysUsed"]): Judgement<Report> {
  return {
    // The rule book accepts v1.1 on its embedded keys alone. A filing also needs them seen on their domains.
    verdict: report.verdict === "accepted" && !report.key_urls_checked ? "incomplete" : report.verdict,
    report,
    refusals: report.refusals.filter(({ code }) => code !== "key_url_unreachable"),
    findings: report.findings,
    signaturesHold: report.signatures_checked,
    keysUsed,
  };
}
