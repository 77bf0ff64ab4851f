import { randomBytes } from "node:crypto";
import { V1, V1_1 } from "../../src/core/records/agreement/canonical.js";
import { draftAgreement } from "../../src/core/records/agreement/draft.js";
import { sampleDescription } from "../../src/sandbox/samples.js";

const SLOT = "0123456789abcdef0123456789abcdef";

/** Makes distinct valid records quickly, for load: one draft, with a new id and new signatures each time. */
export function recordMaker(payer, payee, changes = {}) {
  const schema = changes.schema ?? V1_1;
  const what = `Translate a 40-page manual from German into English, order ${SLOT}`;
  const draft = draftAgreement(
    sampleDescription(payer, payee, { agreement_id: SLOT, ...changes, terms: { what } }),
  );
  return () => {
    const unsigned = draft.replaceAll(SLOT, randomBytes(16).toString("hex"));
    const message = Buffer.from(
      (schema === V1 ? "" : `${V1_1}\n`) + unsigned.replace('"signatures":[],', ""),
    );
    const signatures = [payer, payee].map(({ domain, signer }) => ({
      alg: "ed25519",
      domain,
      signature: signer.sign(message).toString("base64"),
    }));
    return unsigned.replace('"signatures":[]', `"signatures":${JSON.stringify(signatures)}`);
  };
}

/** Takes each pair of agents in turn. Half the records are v1, and half are public. */
export function mixedRecords(agents) {
  const variants = [
    { schema: V1_1, publication: "public" },
    { schema: V1 },
    { schema: V1_1 },
    { schema: V1, publication: "public" },
  ];
  const pairs = agents.length / 2;
  const makers = Array.from({ length: Math.max(pairs, variants.length) }, (_, i) =>
    recordMaker(agents[2 * (i % pairs)], agents[2 * (i % pairs) + 1], variants[i % variants.length]),
  );
  let made = 0;
  return () => makers[made++ % makers.length]();
}

export function withSignaturesSwapped(text) {
  const record = JSON.parse(text);
  return JSON.stringify({ ...record, signatures: record.signatures.toReversed() });
}
