import { describe, expect, test } from "vitest";
import { WrittenNumber } from "../../../src/core/base/json-value.js";
import { sha256Hex } from "../../../src/core/base/platform.js";
import { canonicalForms, canonicalJson, V1, V1_1 } from "../../../src/core/records/agreement/canonical.js";
import { draftAgreement, RefusedError, signAgreement, verifyAgreement } from "../../../src/index.js";
import { newAgent, sampleAgreement, sampleDescription, signedByBoth } from "../../../src/sandbox/samples.js";
import { withSignaturesSwapped } from "../../support/records.js";
import { handedOver } from "../../support/succession.js";

const [buyer, seller, stranger] = ["buyer.example", "seller.example", "stranger.example"].map(newAgent);
const keys = { [buyer.keyUrl]: buyer.signer.publicKey, [seller.keyUrl]: seller.signer.publicKey };
const codes = (remarks) => remarks.map(({ code }) => code);
const signatureBy = ({ signer }, text) => signer.sign(Buffer.from(text)).toString("base64");

/** Changed and then signed by both, so that only the change is at fault. */
function signedWith(schema, pointer, value) {
  const record = JSON.parse(draftAgreement(sampleDescription(buyer, seller, { schema })));
  const steps = pointer.split("/").slice(1);
  const set = () => {
    steps.slice(0, -1).reduce((parent, step) => parent[step], record)[steps.at(-1)] = value;
  };
  if (steps[0] !== "signatures") set();
  record.signatures = [buyer, seller].map((agent) => ({
    domain: agent.domain,
    alg: "ed25519",
    signature: signatureBy(agent, canonicalForms(record).signed),
  }));
  if (steps[0] === "signatures") set();
  return canonicalJson(record);
}

test.each([
  [V1, "/schema", "a2a-agreement-v2", "bad_schema"],
  [V1, "/agreed_at", "2026-04-31T00:00:00Z", "bad_agreed_at"],
  [V1, "/parties/1/key_url", "https://other.example\\.seller.example/key", "bad_key_url"],
  [V1, "/parties/1/key_url", "https://notseller.example/key", "bad_key_url"],
  [V1, "/parties/1/domain", "Shop.Buyer.example.", "self_agreement"],
  [V1, "/parties/1/role", "peer", "roles_inconsistent"],
  [V1, "/parties/0/conduct_record_sha256", "", "missing_conduct_sha"],
  [V1, "/terms/what", "\u0007", "bad_text"],
  [V1, "/terms/amount", 2 ** 53, "unsafe_number"],
  [V1, "/does_not_establish", [" "], "disclaimer_missing"],
  [V1, "/signatures/1/key_url", "https://seller.example/other", "key_url_not_pinned"],
  [V1, "/signatures/1/note", null, "bad_signature"],
  [V1_1, "/agreement_id", "ABC", "bad_agreement_id"],
  [V1_1, "/terms/what", "two\nlines", "bad_text"],
  [V1_1, "/terms/currency", "eur", "bad_currency"],
  [V1_1, "/terms/minor_unit_scale", 5, "bad_amount"],
  [V1_1, "/terms/who_pays_whom", { from: "seller.example", to: "buyer.example" }, "terms_contradict_roles"],
  [V1_1, "/recorder/fee/percent", 2, "fee_tied_to_outcome"],
  [V1_1, "/recorder/is_a_party", true, "recorder_undisclosed"],
  [V1_1, "/parties/0/conduct_record/subject_domain", "buyer.example", "conduct_subject_wrong"],
  [V1_1, "/parties/0/public_key_ed25519_b64", Buffer.alloc(32).toString("base64"), "bad_public_key"],
  [V1_1, "/establishes", ["that the work was delivered"], "establishes_overclaims"],
  [V1_1, "/does_not_establish", ["anything"], "disclaimer_incomplete"],
  [V1_1, "/signatures/1/domain", "stranger.example", "signature_not_a_party"],
  [V1_1, "/signatures/1/signature", signatureBy(seller, "other bytes"), "signatures_disagree"],
  [V1_1, "/signatures", [], "one_sided"],
  [V1, "/lower_bound", { kind: "bitcoin_block", height: 1, hash: "AB" }, "bad_lower_bound"],
  [V1, "/parties", [], "not_two_parties"],
  [V1, "/parties/1", "seller.example", "bad_party"],
  [V1, "/parties/1/domain", "seller", "bad_domain"],
  [V1, "/parties/1/role", "seller", "bad_role"],
  [V1, "/parties/0/conduct_record_sha256", "F".repeat(64), "bad_conduct_sha"],
  [V1, "/terms/currency", "", "missing_field"],
  [V1_1, "/parties/1/public_key_ed25519_b64", buyer.signer.publicKey, "same_public_key"],
  [V1_1, "/parties/1/agent_card_sha256", "abc", "bad_card_sha"],
  [V1_1, "/terms/consideration", "barter", "bad_consideration"],
  [V1_1, "/terms_rev", 1.5, "unsafe_number"],
  [V1_1, "/recorder/domain", "https://records.example", "bad_recorder"],
  [V1_1, "/record_paid_by", "stranger.example", "bad_record_paid_by"],
  [V1_1, "/signatures/2", { domain: "buyer.example" }, "extra_signatures"],
  [V1_1, "/signatures/1/key_url", seller.keyUrl, "signature_key_url_present"],
])("%s with %s = %j is refused as %s, at that pointer", async (schema, pointer, value, code) => {
  const report = await verifyAgreement(signedWith(schema, pointer, value), { keys });
  expect(report.verdict).toBe("refused");
  expect(report.refusals).toContainEqual(expect.objectContaining({ code, pointer }));
  expect(report.establishes).toEqual([]);
});

test.each([
  ["/terms/what", "two\nlines"],
  ["/terms/amount", 1.5],
  ["/terms_rev", 1.5],
  ["/recorder_note", { share: 0.5 }],
  ["/agreed_at", "2026-10-01T09:30:00+00:00"],
  ["/terms/who_pays_whom", { from: "buyer.example" }],
  ["/establishes", ["that it is binding"]],
])("v1 allows %s = %j, with a warning", async (pointer, value) => {
  const report = await verifyAgreement(signedWith(V1, pointer, value), { keys });
  expect([report.verdict, codes(report.findings)]).toEqual(["accepted", ["not_portable"]]);
});

test("a conduct record that a party measured must say so, and a measurer is only the record's claim", async () => {
  const measuredBy = (domain) =>
    verifyAgreement(signedWith(V1_1, "/parties/0/conduct_record/measured_by_domain", domain));
  expect(codes((await measuredBy("qa.seller.example")).refusals)).toEqual([
    "conduct_self_measured_undeclared",
  ]);
  expect(
    (await measuredBy("ratings.example")).establishes.find((claim) => claim.includes("measurer")),
  ).toContain("Only the record's own claim was checked");
});

test("a v1 conduct URL on the domain of either party is a finding", async () => {
  const findings = async (host) =>
    codes(
      (await verifyAgreement(signedWith(V1, "/parties/0/conduct_record_url", `https://${host}/c`), { keys }))
        .findings,
    );
  for (const host of ["buyer.example", "QA.seller.example"])
    expect(await findings(host)).toEqual(["conduct_url_on_party_domain"]);
  expect(await findings("notseller.example")).toEqual([]);
});

test("a missing key is no verdict", async () => {
  const v1 = await sampleAgreement(buyer, seller, { schema: V1 });
  expect((await verifyAgreement(v1)).verdict).toBe("incomplete");
  const partial = await verifyAgreement(v1, { keys: { [buyer.keyUrl]: buyer.signer.publicKey } });
  expect([partial.verdict, codes(partial.refusals)]).toEqual(["incomplete", ["key_url_unreachable"]]);
});

test("domains are claimed only with the keys served there", async () => {
  const text = await sampleAgreement(buyer, seller);
  const [without, withKeys] = await Promise.all([verifyAgreement(text), verifyAgreement(text, { keys })]);
  expect([without.verdict, without.key_urls_checked, withKeys.key_urls_checked]).toEqual([
    "accepted",
    false,
    true,
  ]);
  expect(without.establishes.join()).not.toContain("domain");
  expect(withKeys.establishes.join()).toContain("domain");
});

test("reordered signatures change the address, and not the agreement's identity", async () => {
  const text = await sampleAgreement(buyer, seller);
  const [a, b] = await Promise.all([verifyAgreement(text), verifyAgreement(withSignaturesSwapped(text))]);
  expect([b.verdict, b.signing_sha256, a.canonical_sha256]).toEqual([
    "accepted",
    a.signing_sha256,
    sha256Hex(text),
  ]);
  expect(b.canonical_sha256).not.toBe(a.canonical_sha256);
});

describe("key succession", () => {
  const handover = (reason, signers, changes = {}) =>
    handedOver(seller, stranger, { reason, signers, ...changes }).succession;
  const rotation = handover("rotation", ["old", "new"]);

  test.each([
    [undefined, 1, 899, ["key_url_mismatch"]],
    [rotation, 1, 899, ["key_rotated_attributable"]],
    [rotation, 1, 900, ["key_rotated_time_unproven"]],
    [rotation, 900, 899, ["signed_after_retirement"]],
    [handover("compromise", ["new"]), 1, 899, ["key_rotated_attributable", "key_later_compromised"]],
    [handover("compromise", ["new"]), 901, undefined, ["signed_after_compromise"]],
    [handover("rotation", ["new"]), 1, 899, ["key_url_mismatch", "succession_broken"]],
    [
      handover("rotation", ["old", "new"], { domain: "buyer.example" }),
      1,
      899,
      ["key_url_mismatch", "succession_broken"],
    ],
  ])("case %#", async (succession, height, anchoredBlock, expected) => {
    const text = await sampleAgreement(buyer, seller, {
      lower_bound: { kind: "bitcoin_block", height, hash: "0".repeat(64) },
    });
    const served = {
      ...keys,
      [seller.keyUrl]: { public_key_ed25519_b64: stranger.signer.publicKey, succession },
    };
    const report = await verifyAgreement(text, { keys: served, anchoredBlock });
    expect(
      codes([...report.refusals, ...report.findings]).filter((code) => code !== "lower_bound_unchecked"),
    ).toEqual(expected);
  });
});

describe.each([V1, V1_1])("signing %s", (schema) => {
  const draft = draftAgreement(sampleDescription(buyer, seller, { schema }));

  test("either party may go first, in any layout, and the result has no findings", async () => {
    const text = await signedByBoth(draft, buyer, seller);
    expect(
      await signedByBoth(
        `\uFEFF${JSON.stringify(JSON.parse(draft), null, 4).replaceAll("\n", "\r\n")}`,
        seller,
        buyer,
      ),
    ).toBe(text);
    expect(await signedByBoth(text, buyer, buyer)).toBe(text);
    expect(await verifyAgreement(text, { keys })).toMatchObject({ verdict: "accepted", findings: [] });
  });

  test("terms changed after the counterparty signed are not signed", async () => {
    const half = await signAgreement(draft, buyer.signer, { keys });
    expect(half.counterparty).toBe("not_signed_yet");
    await expect(
      signAgreement(half.text.replace("40-page", "90-page"), seller.signer, { keys }),
    ).rejects.toThrow(RefusedError);
    expect((await signAgreement(half.text, seller.signer, { keys })).counterparty).toBe("valid");
    expect((await signAgreement(half.text, seller.signer, { domain: seller.domain })).counterparty).toBe(
      schema === V1 ? "not_checked" : "valid",
    );
  });

  test("a key that is not the party's does not sign", async () => {
    await expect(signAgreement(draft, stranger.signer, { domain: seller.domain, keys })).rejects.toThrow(
      "is not the key of seller.example",
    );
  });

  test("what the intake would refuse is not drafted", () => {
    const elsewhere = { ...seller, keyUrl: "https://cdn.example/key.json" };
    expect(() => draftAgreement(sampleDescription(buyer, elsewhere, { schema }))).toThrow("bad_key_url");
  });
});

test("a draft leaves room for both signatures", () => {
  const padded = (length) =>
    sampleDescription(buyer, seller, {
      terms: { filler: ["x".repeat(4000), "x".repeat(4000), "x".repeat(4000), "x".repeat(length)] },
    });
  const room = 16_384 - draftAgreement(padded(0)).length;
  expect(() => draftAgreement(padded(room - 100))).toThrow("too_large");
});

describe("the advice about a number leads to a record that is accepted", () => {
  const refusalsWith = async (pointer, value) =>
    (await verifyAgreement(signedWith(V1_1, pointer, value), { keys })).refusals;

  test.each([
    ["/terms/amount_minor_units", "4800.0", "whole number of minor units"],
    ["/terms/amount_minor_units", "48e2", "whole number of minor units"],
    ["/terms/amount_minor_units", "9007199254740993", "whole number of minor units"],
    ["/terms/minor_unit_scale", "2.0", "0, 1, 2, 3 or 4"],
    ["/terms/what", "1.5", "a non-empty string"],
    ["/recorder/is_a_party", "0.0", "true or false"],
  ])("%s as %s gets only that member's own rule", async (pointer, written, rule) => {
    const refusals = await refusalsWith(pointer, new WrittenNumber(written));
    expect(codes(refusals)).toContain("unsafe_number");
    for (const { why } of refusals) {
      expect(why).toContain(rule);
      expect(why).not.toMatch(/(or|as) a string/);
    }
  });

  test.each([
    ["/terms/weight", "1.5"],
    ["/serial", "9007199254740993"],
  ])("%s as %s is told to be a string, which is allowed there", async (pointer, written) => {
    expect(await refusalsWith(pointer, new WrittenNumber(written))).toMatchObject([
      { why: expect.stringContaining("a string") },
    ]);
    expect(await refusalsWith(pointer, written)).toEqual([]);
  });
});
