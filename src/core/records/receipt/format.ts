import { fromHex, toUtf8 } from "../../base/encoding.js";
import { InputError } from "../../base/errors.js";
import { sha256 } from "../../base/platform.js";
import { fitShape, readShape, type Shaped } from "../../base/shape.js";
import type { Keyring, PublishedKey, RecordFacts, RecordFormat } from "../format.js";
import { refusalsIn } from "../reports.js";
import { describeReceipt } from "./describe.js";
import { LIMITS, type ReceiptReport } from "./report.js";
import { type IssuerKeys, IssuerKeysShape, wellKnownUrl } from "./shapes.js";
import { type ExaminedReceipt, examineReceipt, judgeReceipt } from "./verify.js";

const VERDICTS = { valid: "accepted", invalid: "refused", incomplete: "incomplete" } as const;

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
      const document = readShape(IssuerKeysShape, bytes);
      return document.fault
        ? document
        : { value: document.value.keys.map(({ kid, pub }) => ({ kid, publicKey: pub })) };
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
        const report = await judgeReceipt(
          examination,
          keys && examined && documentIn(keys, examined),
          now,
          check,
        );
        const isUsed = ({ kid }: PublishedKey) => examined?.receipt.events.some((event) => event.kid === kid);
        return {
          verdict: VERDICTS[report.verdict],
          report,
          refusals: refusalsIn(report),
          findings: [],
          signaturesHold: report.steps.signatures === "passed",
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
    text: canonicalText,
    record: toUtf8(canonicalText),
    visibility: "unlisted",
    publishers: [{ domain, keyUrl: issuer.key_url, isOnDomain: issuer.key_url === wellKnownUrl(issuer.id) }],
    pins: commitment.terms_digest
      ? [{ sha256: hexOf(commitment.terms_digest), what: "terms", by: domain }]
      : [],
    claims: [],
    version: {
      series: sha256(toUtf8(`${origin}\n${receipt_id}`)),
      history: fromHex(events.map(({ hash }) => hexOf(hash)).join("")),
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
