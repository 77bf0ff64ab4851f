import { describe, expect, test } from "vitest";
import { readJson } from "../../../src/core/base/json.js";
import { sha256Hex } from "../../../src/core/base/platform.js";
import { canonicalJson } from "../../../src/core/records/agreement/canonical.js";
import { keysLeadingTo, signHandover } from "../../../src/core/records/agreement/succession.js";
import { formatOfFile } from "../../../src/core/records/kinds.js";
import { readStatement, signStatement } from "../../../src/core/records/statement/statement.js";
import { newAgent, sampleAgreement } from "../../../src/sandbox/samples.js";

const [buyer, seller] = [newAgent("buyer.example"), newAgent("seller.example")];
const agreement = "a".repeat(64);
const said = {
  agreement,
  by: { domain: buyer.domain },
  type: "paid",
  previous: null,
  seen: null,
  text: "Paid in full.\nThank you.",
  files: [{ sha256: "f".repeat(64), name: "remittance.pdf" }],
  payment: { protocol: "x402", reference: "0x27d6", network: "eip155:84532" },
};
const statement = await signStatement(said, buyer.signer);

const served = ({ keyUrl, signer }, succession = undefined) => [
  keyUrl,
  [{ publicKey: signer.publicKey, succession }],
];
const read = (text, context = {}) => formatOfFile(readJson(text)).read(readJson(text), context);
const judge = (text, context = {}) => read(text, context).judge(new Map([served(buyer)]));

test("the signature covers the schema's name, a line feed and the canonical statement", () => {
  const { signature, ...signed } = JSON.parse(statement);
  const message = Buffer.from(`chirograph-statement-v1\n${canonicalJson(signed)}`);
  expect(signature).toBe(buyer.signer.sign(message).toString("base64"));
  expect(readStatement(statement)).toMatchObject(said);
});

test("it is accepted only under the key that its domain serves", async () => {
  expect(await judge(statement)).toMatchObject({
    verdict: "accepted",
    keysUsed: [{ url: buyer.keyUrl, publicKey: buyer.signer.publicKey }],
  });
  expect(await read(statement).judge(undefined)).toMatchObject({
    verdict: "incomplete",
    signaturesHold: true,
  });
  const forged = await signStatement(said, seller.signer);
  expect(await judge(forged)).toMatchObject({ verdict: "refused", refusals: [{ code: "key_url_mismatch" }] });
});

test("a copy that was saved with indentation has the same address", async () => {
  const indented = `\uFEFF${JSON.stringify(JSON.parse(statement), null, 4).replaceAll("\n", "\r\n")}\r\n`;
  expect(read(indented).facts).toMatchObject({
    address: sha256Hex(statement),
    record: new TextEncoder().encode(statement),
  });
});

test("no change of one character is accepted", async () => {
  for (let at = 0; at < statement.length; at++) {
    const changed = statement.slice(0, at) + (statement[at] === "b" ? "c" : "b") + statement.slice(at + 1);
    expect((await judge(changed)).verdict, changed).toBe("refused");
  }
});

test("two statements claim one slot exactly if one party makes both after the same one", async () => {
  const slotOf = async (changes, { signer } = buyer) =>
    read(await signStatement({ ...said, ...changes }, signer)).facts.claims[0].slot;
  const first = await slotOf({});
  expect(await slotOf({ type: "note", seen: agreement, by: { domain: "Buyer.Example" } })).toBe(first);
  expect(await slotOf({ previous: sha256Hex(statement) })).not.toBe(first);
  expect(await slotOf({ agreement: "b".repeat(64) })).not.toBe(first);
  expect(await slotOf({ by: { domain: seller.domain } }, seller)).not.toBe(first);
});

test.each([
  [{ type: "shipped" }, '/type must be "paid" or'],
  [{ previous: undefined }, "/previous is missing"],
  [{ penalty: "EUR 5" }, "/penalty is not a known member"],
  [{ by: { domain: "buyer" } }, "/by/domain must be a domain name"],
  [{ by: { domain: buyer.domain, key_url: seller.keyUrl } }, "/by/key_url must be on buyer.example"],
  [{ stated_at: "yesterday" }, "/stated_at must be a real UTC time"],
  [{ payment: { protocol: "sepa" } }, "/payment/reference must be given"],
  [{ text: "\u001b[2J" }, "control character"],
  [{ text: "x".repeat(4097) }, "over 4096 characters"],
  [{ text: "🌳".repeat(4096) }, "shorten it to 16,384"],
])("a malformed statement is refused before the key is used (%#)", async (changes, why) => {
  const unused = { publicKey: buyer.signer.publicKey, sign: () => expect.unreachable() };
  await expect(signStatement({ ...said, ...changes }, unused)).rejects.toThrow(why);
});

test("its description shows every signed value", () => {
  const { rows } = formatOfFile(readJson(statement)).describe(readJson(statement)).sections[0];
  expect(rows.map(([, value]) => value)).toEqual(
    expect.arrayContaining([said.text, "remittance.pdf", "eip155:84532", agreement, "paid", buyer.keyUrl]),
  );
});

test("a service's own reason to refuse goes into the report", async () => {
  const refusedFor = [{ code: "offer_lapsed", why: "It is too late." }];
  for (const text of [statement, await sampleAgreement(buyer, seller)]) {
    const { report } = await read(text, { refusedFor }).judge(new Map([served(buyer), served(seller)]));
    expect(report).toMatchObject({ verdict: "refused", refusals: refusedFor });
  }
});

describe("after a change of key", async () => {
  const [second, third, fourth] = [1, 2, 3].map(() => newAgent(buyer.domain));
  const change = (chain, reason) => ({
    domain: buyer.domain,
    chain,
    reason,
    effectiveBlock: 900 + chain.length,
  });
  const rotated = await signHandover(change([], "rotation"), buyer.signer, second.signer);

  test.each([
    ["a statement", statement],
    ["an agreement", await sampleAgreement(buyer, seller)],
  ])("%s under the old key verifies if it was anchored in time, but is no longer filed", async (_, text) => {
    const keys = new Map([served(second, rotated), served(seller)]);
    const verdict = async (context, anchoredBlock) =>
      (await read(text, context).judge(keys, { anchoredBlock })).verdict;
    expect(await verdict({}, 899)).toBe("accepted");
    expect(await verdict({}, 900)).toBe("incomplete");
    expect(await verdict({ isNewFiling: true }, 899)).toBe("refused");
  });

  test("only keys that signed their own handover lead to the served key", async () => {
    const lost = await signHandover(change(rotated, "compromise"), second.signer.publicKey, third.signer);
    const again = await signHandover(change(lost, "compromise"), third.signer, fourth.signer);
    const leadingTo = ({ signer }, succession, domain = buyer.domain) =>
      keysLeadingTo({ publicKey: signer.publicKey, succession }, domain);
    const keysOf = (...agents) => agents.map(({ signer }) => signer.publicKey);
    expect(await leadingTo(second, rotated)).toEqual(keysOf(second, buyer));
    expect(await leadingTo(third, lost)).toEqual(keysOf(third));
    expect(await leadingTo(fourth, again)).toEqual(keysOf(fourth, third));
    expect(await leadingTo(seller, rotated)).toEqual(keysOf(seller));
    expect(await leadingTo(second, rotated, seller.domain)).toEqual(keysOf(second));
  });

  test("a handover back to a retired key is not written", async () => {
    await expect(signHandover(change(rotated, "rotation"), second.signer, buyer.signer)).rejects.toThrow(
      "retires the served key",
    );
  });
});
