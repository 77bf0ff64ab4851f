import { toUtf8 } from "../../base/encoding.js";
import { InputError } from "../../base/errors.js";
import type { JsonReading } from "../../base/json.js";
import { sha256Hex } from "../../base/platform.js";
import { fitShape, readShape, type Shaped } from "../../base/shape.js";
import { type RecordDescription, rowsOf, type Section, timeInWords } from "../description.js";
import {
  type Keyring,
  type PublishedKey,
  type RecordFacts,
  type RecordFormat,
  refusalsIn,
} from "../format.js";
import { stateAfter } from "./events.js";
import { type IssuerKeys, IssuerKeysShape, ReceiptShape, wellKnownUrl } from "./shapes.js";
import { type ExaminedReceipt, examineReceipt, judgeReceipt, LIMITS, type ReceiptReport } from "./verify.js";

export const receiptFormat: RecordFormat<ReceiptReport> = {
  kind: "receipt",
  title: "Commitment receipt",
  hasPublication: false,
  readBy: "address",
  termsMember: "commitment",
  recognises: (value) => "receipt_id" in value || ("spec_version" in value && !("keys" in value)),
  trace: /"(spec_version|receipt_id)"/,
  keyDocument: {
    kind: "receipt",
    wellKnownPath: "/.well-known/symbolon.json",
    redirects: 3,
    read(bytes) {
      const { value, fault } = readShape(IssuerKeysShape, bytes);
      return fault ? { fault } : { value: value.keys.map(({ kid, pub }) => ({ kid, publicKey: pub })) };
    },
  },
  read(reading, { now = new Date().toISOString() }) {
    const examination = examineReceipt(reading);
    const { examined } = examination;
    return {
      facts: examined && factsOf(examined),
      refusalToRead: () => new InputError("bad_shape", examination.fault?.why ?? ""),
      async judge(keys, { check } = {}) {
        const url = examined?.receipt.issuer.key_url ?? "";
        const document = keys && examined && documentIn(keys, examined);
        const report = await judgeReceipt(examination, document, now, check);
        const isUsed = ({ kid }: PublishedKey) => examined?.receipt.events.some((event) => event.kid === kid);
        const signaturesHold = report.steps.signatures === "passed";
        return {
          verdict: report.verdict === "invalid" ? "refused" : signaturesHold ? "accepted" : "incomplete",
          report,
          refusals: refusalsIn(report),
          findings: [],
          signaturesHold,
          keysUsed: (keys?.get(url) ?? []).filter(isUsed).map((key) => ({ url, ...key })),
          state: report.state,
        };
      },
    };
  },
  describe: describeReceipt,
  limits: LIMITS,
};

const hexOf = (digest: string) => digest.slice("sha256:".length);

function factsOf({ receipt, origin, canonicalText, canonicalSha256 }: ExaminedReceipt): RecordFacts {
  const { issuer, commitment, events, receipt_id } = receipt;
  const domain = new URL(origin).hostname;
  return {
    kind: "receipt",
    address: canonicalSha256,
    identity: canonicalSha256,
    record: toUtf8(canonicalText),
    visibility: "unlisted",
    publishers: [{ domain, keyUrl: issuer.key_url, isOnDomain: issuer.key_url === wellKnownUrl(issuer.id) }],
    pins: commitment.terms_digest
      ? [{ sha256: hexOf(commitment.terms_digest), what: "terms", by: domain }]
      : [],
    claims: [],
    version: {
      series: sha256Hex(`${origin}\n${receipt_id}`),
      history: events.map(({ hash }) => hexOf(hash)).join(""),
    },
  };
}

/** The keys of another origin say nothing about this receipt, and leave it unjudged. */
function documentIn(keyring: Keyring, { receipt }: ExaminedReceipt): Shaped<IssuerKeys> | undefined {
  const keys = keyring
    .get(receipt.issuer.key_url)
    ?.map(({ kid, publicKey }) => ({ kid, alg: "ed25519", pub: publicKey }));
  return keys && fitShape(IssuerKeysShape, { spec_version: "0.1", keys });
}

function describeReceipt({ value }: JsonReading): RecordDescription | undefined {
  const receipt = fitShape(ReceiptShape, value);
  if (receipt.fault) return undefined;
  const { issuer, agent, commitment, receipt_id, principal_ref, events } = receipt.value;
  const { amount_decimal: amount, currency, expires_at, terms_url } = commitment;
  const { host } = new URL(issuer.id);
  const issuedAt = timeInWords(events[0]?.at ?? "");
  return {
    title: `Issued by ${host}`,
    parties: [
      { name: issuer.id, role: "issuer" },
      { name: agent.id, role: "agent, not authenticated" },
    ],
    subject: `Receipt ${receipt_id}, expiring ${expires_at}`,
    price: { amount, currency },
    answers: {
      // Symbolon requires every display to say that the agent's id is self-asserted.
      who: {
        text: `${host} alone signed it. The agent is not authenticated, and gave its own id as:`,
        quotation: agent.id,
      },
      what: { text: `Commitment ${receipt_id}, on the terms at:`, quotation: terms_url },
      howMuch: { text: "Written out from the signed amount and currency." },
      when: { text: `The issuer dates it ${issuedAt}, and its expiry ${timeInWords(expires_at)}.` },
    },
    events: events.map(({ type, at, actor, detail = {}, kid }) => ({
      state: stateAfter(type),
      at,
      text: `${type}, by the ${actor}`,
      rows: rowsOf({ signing_key: kid, ...(Object.keys(detail).length > 0 && { detail }) }),
    })),
    get sections(): Section[] {
      return [
        {
          title: "Commitment",
          rows: rowsOf({ ...commitment, receipt_id }, "amount_decimal", "currency", "expires_at"),
        },
        { title: "Issuer", rows: rowsOf(issuer, "id", "name") },
        {
          title: "Agent",
          rows: [
            ["id (self-asserted, not authenticated)", agent.id],
            ["principal ref", principal_ref],
          ],
        },
      ];
    },
  };
}
