import type * as v from "valibot";
import type { StatementReportShape } from "../../api/documents.js";
import { checkSignature, usableKey } from "../../base/ed25519.js";
import { fromBase64, toUtf8 } from "../../base/encoding.js";
import type { JsonReading } from "../../base/json.js";
import { sha256Hex } from "../../base/platform.js";
import { AGREEMENT_KEYS, keysToJudgeBy } from "../agreement/format.js";
import { RefusedError, Remarks } from "../agreement/remarks.js";
import type { Report } from "../agreement/report.js";
import { checkServedKey } from "../agreement/verify.js";
import { type RecordDescription, rowsOf, timeInWords } from "../description.js";
import {
  type JudgeOptions,
  type Keyring,
  type RecordFacts,
  type RecordFormat,
  slotOf,
  VERIFIER_VERSION,
} from "../format.js";
import { type ExaminedStatement, examineStatement, type StatementType } from "./statement.js";

/** Its verdict is `incomplete` if nothing is wrong, but the key is not known to be its domain's. */
export type StatementReport = Omit<v.InferOutput<typeof StatementReportShape>, "refusals" | "findings"> &
  Pick<Report, "refusals" | "findings">;

const NEVER_ESTABLISHED = [
  "that what it says is true: it is one party's word, and the other party has not signed it",
  "that any payment was made: a payment is declared, not verified",
  "that it is the party's last word on the agreement",
];

/** Each completes the sentence "buyer.example states …". */
export const STATEMENT_WORDS: Record<StatementType, string> = {
  paid: "that it has paid",
  payment_received: "that it has received payment",
  delivered: "that it has delivered",
  accepted: "that it accepts the delivery",
  rejected: "that it rejects the delivery",
  disputed: "that it disputes the deal",
  refunded: "that a refund was made",
  note: "a note",
};

export const statementFormat: RecordFormat<StatementReport> = {
  kind: "statement",
  title: "Statement",
  hasPublication: false,
  readBy: "feed",
  termsMember: "text",
  recognises: ({ schema }) => typeof schema === "string" && schema.startsWith("chirograph-statement"),
  trace: /"(chirograph-statement-v1|stated_at)"/,
  keyDocument: AGREEMENT_KEYS,
  read(reading, { isNewFiling, refusedFor = [] }) {
    const offline = new Remarks();
    const examined = examineStatement(reading, offline);
    for (const { code, why } of refusedFor) offline.refuse(code, "", why);
    const facts = examined && factsOf(examined);
    return {
      facts,
      refusalToRead: () => new RefusedError(offline.refusals),
      async judge(keys, options = {}) {
        const remarks = offline.copy();
        const served = keysToJudgeBy(keys, isNewFiling);
        const { signaturesHold = false, isKeyTied = false } = examined
          ? await checkSigning(examined, served, options, remarks)
          : {};
        const { refusals, findings } = remarks;
        const verdict = refusals.length > 0 ? "refused" : isKeyTied ? "accepted" : "incomplete";
        const url = examined?.statement.by.key_url;
        return {
          verdict,
          report: {
            schema: "chirograph-statement-verify-v1",
            verifier_version: VERIFIER_VERSION,
            verdict,
            refusals,
            findings,
            signatures_checked: signaturesHold,
            key_urls_checked: isKeyTied,
            canonical_sha256: facts?.address ?? null,
            does_not_establish: NEVER_ESTABLISHED,
          },
          refusals,
          findings,
          signaturesHold,
          keysUsed: url ? (keys?.get(url) ?? []).map(({ publicKey }) => ({ url, publicKey })) : [],
        };
      },
    };
  },
  describe: describeStatement,
  limits: { title: "It does not establish", items: NEVER_ESTABLISHED },
};

function factsOf({ statement, canonicalText, signedBytes }: ExaminedStatement): RecordFacts {
  const { agreement, previous, seen, by } = statement;
  const record = toUtf8(canonicalText);
  return {
    kind: "statement",
    address: sha256Hex(record),
    identity: sha256Hex(signedBytes),
    record,
    visibility: "private",
    publishers: [
      { domain: by.domain, keyUrl: by.key_url, isOnDomain: true, publicKey: by.public_key_ed25519_b64 },
    ],
    pins: [],
    // Only one statement can follow each one, so a party's chain cannot fork.
    claims: [{ code: "broken_chain", slot: slotOf("statement", agreement, by.domain, previous ?? "") }],
    about: { agreement, previous, seen },
  };
}

/** Whether the signature holds under the statement's own key, and whether that key is its domain's. */
async function checkSigning(
  { statement: { by, signature }, signedBytes }: ExaminedStatement,
  keys: Keyring | undefined,
  { check = checkSignature, anchoredBlock }: JudgeOptions,
  remarks: Remarks,
) {
  const { domain, key_url, public_key_ed25519_b64: publicKey } = by;
  const key = usableKey(publicKey);
  const signaturesHold = key !== undefined && (await check(key, signedBytes, fromBase64(signature)));
  const why = `The signature of ${domain} does not verify: the statement changed after signing, or another key made it.`;
  if (!signaturesHold) remarks.refuse("signature_invalid", "/signature", why);
  const [served] = keys?.get(key_url) ?? [];
  const signing = { pointer: "/by", domain, publicKey, anchoredBlock };
  return { signaturesHold, isKeyTied: served && (await checkServedKey(signing, served, remarks)) };
}

function describeStatement(reading: JsonReading): RecordDescription | undefined {
  const statement = examineStatement(reading, new Remarks())?.statement;
  if (!statement) return undefined;
  const { by, type, text, payment, stated_at, agreement } = statement;
  const subject = `${by.domain} states ${STATEMENT_WORDS[type]}`;
  return {
    title: `Statement by ${by.domain}`,
    parties: [{ name: by.domain, role: "stating party" }],
    subject,
    answers: {
      who: { text: `${by.domain} alone signed it, about the agreement whose signing hash is ${agreement}.` },
      what: text ? { text: `${subject}, in these words:`, quotation: text } : { text: `${subject}.` },
      howMuch: payment
        ? {
            text: "It names this payment, which is declared, not verified:",
            quotation: `${payment.protocol} ${payment.reference}`,
          }
        : { text: "It names no payment." },
      when: { text: `The party dates it ${timeInWords(stated_at)}. That is its own claim.` },
    },
    events: [],
    get sections() {
      const { signature: _, ...signed } = reading.value ?? {};
      return [{ title: "Statement", rows: rowsOf(signed, "type", "text", "files", "payment") }];
    },
  };
}
