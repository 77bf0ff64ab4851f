import { createPrivateKey, generateKeyPairSync } from "node:crypto";
import { runInNewContext } from "node:vm";
import { describe, expect, test } from "vitest";
import { canonicalJson, V1 } from "../../../src/core/records/agreement/canonical.js";
import { readDraft } from "../../../src/core/records/agreement/read-draft.js";
import {
  appendEvent,
  draftAgreement,
  generatePrivateKey,
  issueReceipt,
  signAgreement,
  signerFromPem,
} from "../../../src/index.js";
import { newAgent, newMerchant, sampleDescription, sampleReceipt } from "../../../src/sandbox/samples.js";

const [buyer, seller] = [newAgent("buyer.example"), newAgent("seller.example")];
const description = (changes = {}) => sampleDescription(buyer, seller, changes);

describe("a value that JSON cannot hold is refused with its pointer", async () => {
  const merchant = newMerchant("shop.example");
  const receipt = await issueReceipt(sampleReceipt(merchant), merchant);
  const cycle = { name: "loop" };
  cycle.self = cycle;

  test.each([
    ["a Date", new Date(), "/x is an instance of Date"],
    ["a Map", new Map([["a", 1]]), "/x is an instance of Map"],
    ["a Set", new Set([1]), "/x is an instance of Set"],
    ["bytes", new Uint8Array(2), "/x is an instance of Uint8Array"],
    ["a class instance", new (class Price {})(), "/x is an instance of Price"],
    ["a boxed string", Object("text"), "/x is an instance of String"],
    ["NaN", Number.NaN, "/x is NaN"],
    ["infinity", -1 / 0, "/x is -Infinity"],
    ["a bigint", 1n, "/x is a bigint"],
    ["a function", () => 1, "/x is a function"],
    ["a symbol", Symbol("x"), "/x is a symbol"],
    ["a symbol as a name", { [Symbol("x")]: 1 }, "/x is an object with a symbol"],
    ["a hole", Object.assign([], { 1: "second" }), "/x/0 is undefined"],
    ["an array with a name", Object.assign([1], { note: 2 }), "/x is an array with named members"],
    ["a cycle", cycle, "/x/self is an object that contains itself"],
    ["one that is nested", [{ "a/b": new Date() }], "/x/0/a~1b is an instance of Date"],
  ])("%s", async (_, x, why) => {
    expect(() => draftAgreement(description({ terms: { x } }))).toThrow(`/terms${why}`);
    await expect(issueReceipt({ ...sampleReceipt(merchant), x }, merchant)).rejects.toThrow(why);
    await expect(issueReceipt(sampleReceipt(merchant), merchant, { detail: { x } })).rejects.toThrow(
      `/detail${why}`,
    );
    await expect(
      appendEvent(receipt, { type: "commitment.charged", detail: { x } }, merchant),
    ).rejects.toThrow(`/detail${why}`);
  });

  test("a Map as the whole detail", async () => {
    const event = { type: "commitment.charged", detail: new Map([["order", "K-77"]]) };
    await expect(appendEvent(receipt, event, merchant)).rejects.toThrow("/detail is an instance of Map");
  });

  test("what JSON can hold is kept", () => {
    const shared = Object.assign(Object.create(null), { n: 1 });
    const terms = { a: shared, b: shared, absent: undefined, foreign: runInNewContext("({ list: [null] })") };
    expect(draftAgreement(description({ terms }))).toMatch(
      /"a":\{"n":1\}.*"b":\{"n":1\}.*"foreign":\{"list":\[null\]\}/,
    );
  });
});

test("self_measured is kept as it is given, and a false denial is refused", () => {
  const withConduct = (conduct, changes) => {
    const given = description(changes);
    Object.assign(given.parties[0].conduct_record, conduct);
    return JSON.parse(draftAgreement(given)).parties[0].conduct_record.self_measured;
  };
  const own = { url: "https://seller.example/conduct" };
  expect(
    [own, { ...own, self_measured: true }, { self_measured: false }, {}].map((each) => withConduct(each)),
  ).toEqual([true, true, false, undefined]);
  expect(() => withConduct({ ...own, self_measured: false })).toThrow("conduct_self_measured_undeclared");
  expect(() => withConduct({ self_measured: true }, { schema: V1 })).toThrow("a v1 record cannot declare it");
});

test("signing says when only the record's own claim to the other key was checked", async () => {
  const stranger = newAgent("seller.example");
  const forged = await signAgreement(draftAgreement(sampleDescription(buyer, stranger)), stranger.signer);
  const genuine = await signAgreement(draftAgreement(description()), seller.signer);
  const keys = { [seller.keyUrl]: seller.signer.publicKey };

  for (const options of [{}, { keys: { "https://selller.example/key.json": seller.signer.publicKey } }]) {
    expect(await signAgreement(forged.text, buyer.signer, options)).toMatchObject({
      counterparty: "valid",
      counterparty_key_checked: false,
      caveat: expect.stringContaining("Only the record's own claim"),
    });
  }
  await expect(signAgreement(forged.text, buyer.signer, { keys })).rejects.toThrow("key_url_mismatch");
  const checked = await signAgreement(genuine.text, buyer.signer, { keys });
  expect([checked.counterparty, checked.counterparty_key_checked, checked.caveat]).toEqual([
    "valid",
    true,
    undefined,
  ]);

  const inHex = { [seller.keyUrl]: Buffer.from(seller.signer.publicKey, "base64").toString("hex") };
  await expect(signAgreement(genuine.text, buyer.signer, { keys: inHex })).rejects.toMatchObject({
    code: "bad_key",
    message: expect.stringContaining("is in hex"),
  });
});

describe("a private key", () => {
  const pem = generatePrivateKey();
  const armoured = (label, ...parts) =>
    `-----BEGIN ${label}-----\n${Buffer.concat(parts).toString("base64")}\n-----END ${label}-----\n`;
  const { privateKey, publicKey } = generateKeyPairSync("ed25519");
  const version1 = privateKey.export({ type: "pkcs8", format: "der" });

  test("is read however it was pasted", () => {
    const spellings = [
      `\uFEFF${pem}`,
      ...["\r\n", "\n\n", "\n    ", "\\n", " "].map((lineBreak) => pem.replaceAll("\n", lineBreak)),
    ];
    expect(new Set(spellings.map((text) => signerFromPem(Buffer.from(text)).publicKey))).toEqual(
      new Set([signerFromPem(pem).publicKey]),
    );
  });

  test("in PKCS#8 v2 is read where Node can, and is named where it cannot", () => {
    const raw = publicKey.export({ type: "spki", format: "der" }).subarray(-32);
    const [start, tag] = ["3053020101", "a123032100"].map((hex) => Buffer.from(hex, "hex"));
    const text = armoured("PRIVATE KEY", start, version1.subarray(5), tag, raw);
    try {
      createPrivateKey(text);
    } catch {
      return expect(() => signerFromPem(text)).toThrow("PKCS#8 v2");
    }
    expect(signerFromPem(text).publicKey).toBe(raw.toString("base64"));
  });

  test.each([
    ["OpenSSH", armoured("OPENSSH PRIVATE KEY", Buffer.from("openssh-key-v1\0"))],
    [
      "encrypted with a passphrase",
      privateKey.export({ type: "pkcs8", format: "pem", cipher: "aes-256-cbc", passphrase: "secret" }),
    ],
    ["a public key", publicKey.export({ type: "spki", format: "pem" })],
    ["a JSON Web Key", JSON.stringify(privateKey.export({ format: "jwk" }))],
    ["cut short", pem.slice(0, 60)],
    ["empty", ""],
    [
      "type is rsa",
      generateKeyPairSync("rsa", { modulusLength: 1024 }).privateKey.export({ type: "pkcs8", format: "pem" }),
    ],
  ])("that cannot be used is named: %s", (cause, text) => {
    expect(() => signerFromPem(text)).toThrow(cause);
  });
});

describe("a draft that the other side has added to", () => {
  const meant = description();
  const draft = draftAgreement(meant);
  const changed = (change) => {
    const record = JSON.parse(draft);
    change(record);
    return canonicalJson(record);
  };
  const padded = changed((record) => {
    Object.assign(record, { side_letter: { exclusive: true }, publication: "public" });
    record.terms.penalty = "EUR 5,000";
  });

  test("is read as typed members, with every other member listed", () => {
    expect(readDraft(draft)).toMatchObject({
      terms: { currency: "EUR", amount_minor_units: 48_000 },
      unknown_members: [],
      signature_entries: [],
    });
    expect(readDraft(draftAgreement(description({ schema: V1 }))).unknown_members).toEqual([]);
    expect(readDraft(padded)).toMatchObject({
      publication: "public",
      unknown_members: [
        { pointer: "/terms/penalty", value: "EUR 5,000" },
        { pointer: "/side_letter", value: { exclusive: true } },
      ],
    });
  });

  test.each(["", "/terms", "/terms/who_pays_whom", "/recorder", "/parties/1", "/parties/0/conduct_record"])(
    "shows an added member under any name in %j",
    (pointer) => {
      for (const name of ["extra", "__proto__", "constructor", "toJSON"]) {
        const text = changed((record) => {
          const object = pointer
            .split("/")
            .slice(1)
            .reduce((value, step) => value[step], record);
          Object.defineProperty(object, name, { value: null, enumerable: true });
        });
        expect(readDraft(text).unknown_members).toEqual([{ pointer: `${pointer}/${name}`, value: null }]);
      }
    },
  );

  test.each([
    ["a description", meant],
    ["a draft", draft],
  ])("is refused by a signer who expects %s", async (_, expected) => {
    const unused = { publicKey: buyer.signer.publicKey, sign: () => expect.unreachable() };
    const refusal = await signAgreement(padded, unused, { expect: expected }).catch((error) => error);
    expect([refusal.code, ...refusal.message.split("\n").slice(1).sort()]).toEqual([
      "mismatch",
      "/publication was added.",
      "/side_letter was added.",
      "/terms/penalty was added.",
    ]);
    const dearer = draft.replace(":48000,", ":480000,");
    await expect(signAgreement(dearer, unused, { expect: expected })).rejects.toThrow(
      "/terms/amount_minor_units is 480000, not 48000.",
    );

    const reordered = await signAgreement(
      changed((record) => record.parties.reverse()),
      seller.signer,
    );
    expect((await signAgreement(reordered.text, buyer.signer, { expect: expected })).counterparty).toBe(
      "valid",
    );
  });
});
