import { describe, expect, test } from "vitest";
import { readJson } from "../../../src/core/base/json.js";
import { sha256Hex } from "../../../src/core/base/platform.js";
import { canonicalForms, canonicalJson, V1 } from "../../../src/core/records/agreement/canonical.js";
import { draftAgreement } from "../../../src/core/records/agreement/draft.js";
import { agreementFormat } from "../../../src/core/records/agreement/format.js";
import { agreementIdOf, OFFER_SENTENCE } from "../../../src/core/records/agreement/offer.js";
import { readDraft } from "../../../src/core/records/agreement/read-draft.js";
import { signAgreement } from "../../../src/core/records/agreement/sign.js";
import { newAgent, sampleDescription } from "../../../src/sandbox/samples.js";

const [buyer, seller, other] = ["buyer", "seller", "other"].map((name) => newAgent(`${name}.example`));
const offer = { file_by: "2027-01-04T10:10:00Z", opened_by: "buyer.example" };
const agreement_id = "a".repeat(32);
const replaced = "b".repeat(64);

const draft = (changes = {}, parties = [buyer, seller]) =>
  draftAgreement(sampleDescription(...parties, { offer, agreement_id, ...changes }));
const factsOf = (text) => agreementFormat.read(readJson(text), {}).facts;
const slotsOf = (text) => factsOf(text).claims.map(({ slot }) => slot);

/** Signs what our own signer would refuse, as another program could. */
function signedWith(change) {
  const record = JSON.parse(draft());
  change(record);
  const message = Buffer.from(canonicalForms(record).signed);
  record.signatures = [buyer, seller].map(({ domain, signer }) => ({
    alg: "ed25519",
    domain,
    signature: signer.sign(message).toString("base64"),
  }));
  return canonicalJson(record);
}

describe("an offer", () => {
  test("is a known member, with a fresh nonce and a sentence for readers who do not know it", () => {
    const read = readDraft(draft());
    expect(read).toMatchObject({ offer, unknown_members: [] });
    expect(read.offer.nonce).not.toBe(readDraft(draft()).offer.nonce);
    expect(read.does_not_establish.at(-1)).toBe(OFFER_SENTENCE);
  });

  test("gives the time to file by and the recorder, which a record without one does not", () => {
    expect(factsOf(draft())).toMatchObject({ fileBy: offer.file_by, recorder: "records.example" });
    expect(factsOf(draft({ schema: V1 }))).toMatchObject({ fileBy: offer.file_by, claims: [] });
    const plain = factsOf(draft({ offer: undefined }));
    expect([plain.fileBy, plain.recorder, plain.claims]).toEqual([undefined, undefined, []]);
  });

  test("claims one slot for its id, its opener and the two domains, however they are ordered or spelled", () => {
    const slot = sha256Hex(
      `["chirograph-slot-v1","deal","${agreement_id}","buyer.example","buyer.example","seller.example"]`,
    );
    expect(factsOf(draft()).claims).toEqual([{ code: "agreement_id_used", slot }]);
    expect(slotsOf(draft({}, [seller, buyer]))).toEqual([slot]);
    expect(slotsOf(draft({ offer: { ...offer, opened_by: "Buyer.Example." } }))).toEqual([slot]);
    for (const another of [
      draft({ agreement_id: "c".repeat(32) }),
      draft({ offer: { ...offer, opened_by: "seller.example" } }),
      draft({}, [buyer, other]),
    ])
      expect(slotsOf(another)).not.toContain(slot);
  });

  test("is accepted by a signer whose description leaves it open, and not by one who expects another time", async () => {
    const meant = sampleDescription(buyer, seller);
    const text = draftAgreement({ ...meant, offer });
    await signAgreement(text, seller.signer, { expect: meant });
    await signAgreement(text, seller.signer, { expect: { ...meant, offer } });
    const sooner = { ...meant, offer: { ...offer, file_by: "2027-01-04T10:00:00Z" } };
    await expect(signAgreement(text, seller.signer, { expect: sooner })).rejects.toThrow("/offer/file_by is");
  });
});

test("an order has the same agreement id in every release, and another with any other party", () => {
  const id = agreementIdOf("PO-1", "buyer.example", "seller.example");
  expect(id).toBe(sha256Hex('["chirograph-order-v1","buyer.example","seller.example","PO-1"]').slice(0, 32));
  expect(agreementIdOf("PO-1", "seller.example", "buyer.example")).not.toBe(id);
});

test("an amendment and an ending claim the same slot, whatever their own ids", () => {
  const amendment = factsOf(draft({ amends: replaced }));
  const ending = factsOf(draft({ ends: replaced, agreement_id: "c".repeat(32) }, [seller, buyer]));
  expect(amendment.claims.map(({ code }) => code)).toEqual(["already_replaced", "agreement_id_used"]);
  expect(ending.claims[0]).toEqual(amendment.claims[0]);
  expect([amendment.replaces, ending.replaces]).toEqual([
    { identity: replaced, ends: false },
    { identity: replaced, ends: true },
  ]);
  expect(readDraft(draft({ amends: replaced }))).toMatchObject({ amends: replaced, unknown_members: [] });
});

test("the disclosure's hash is a known member, and a pin of both parties", () => {
  const text = draft({ terms: { disclosure_sha256: replaced } });
  expect(readDraft(text).unknown_members).toEqual([]);
  expect(factsOf(text).pins.filter(({ what }) => what === "terms")).toEqual(
    [buyer, seller].map(({ domain }) => ({ sha256: replaced, what: "terms", by: domain })),
  );
});

test.each([
  ["bad_offer", "/offer", (record) => (record.offer = "quotation 17")],
  ["bad_offer", "/offer", (record) => (record.offer.file_by = "2027-02-30T10:00:00Z")],
  ["bad_offer", "/offer", (record) => (record.offer.file_by = "2027-01-04T23:59:60Z")],
  ["bad_offer", "/offer", (record) => (record.offer.file_by = "0000-01-01T00:00:00Z")],
  ["bad_offer", "/offer", (record) => (record.offer.opened_by = "other.example")],
  ["bad_offer", "/offer", (record) => delete record.offer.nonce],
  ["bad_amendment", "/amends", (record) => (record.amends = "order 17")],
  ["bad_amendment", "/ends", (record) => Object.assign(record, { amends: replaced, ends: replaced })],
  ["bad_amendment", "/ends", (record) => Object.assign(record, { ends: replaced, offer: undefined })],
  ["bad_disclosure_sha", "/terms/disclosure_sha256", (record) => (record.terms.disclosure_sha256 = "none")],
])("%s at %s stops a new filing, but not a record that is on file (%#)", async (code, pointer, change) => {
  const text = signedWith(change);
  const refusals = async (isNewFiling) =>
    (await agreementFormat.read(readJson(text), { isNewFiling }).judge(undefined)).refusals;
  expect(await refusals(true)).toMatchObject([{ code }]);
  expect(await refusals(false)).toEqual([]);
  expect(() => readDraft(text)).toThrow(code);
  expect(readDraft(text, { isFiled: true }).unknown_members.map((each) => each.pointer)).toContain(pointer);
});

test.each([
  ["/establishes/2", (record) => record.establishes.push("that the buyer owes EUR 9,000 on demand")],
  ["/does_not_establish/0", (record) => record.does_not_establish.unshift("that the seller owes anything")],
  ["/offer/renews", (record) => (record.offer.renews = true)],
  [
    "/upstream/note",
    (record) => (record.upstream = { protocol: "x402", reference: "0x1", note: "a clause" }),
  ],
])("a clause hidden at %s is listed as unknown", (pointer, change) => {
  expect(readDraft(signedWith(change)).unknown_members).toMatchObject([{ pointer }]);
});

test("the payment reference follows from the signed bytes, and is not the agreement's hash", () => {
  const text = draft();
  const signedBytes = `a2a-agreement-v1.1\n${text.replace('"signatures":[],', "")}`;
  expect(readDraft(text)).toMatchObject({
    signing_sha256: sha256Hex(signedBytes),
    payment_reference: sha256Hex(`chirograph-payment-v1\n${signedBytes}`),
  });
});
