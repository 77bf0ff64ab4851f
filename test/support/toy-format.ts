// A third kind of record, for tests: one author signs one line of text.
import { checkSignature, usableKey } from "../../src/core/base/ed25519.js";
import { InputError } from "../../src/core/base/errors.js";
import { sha256Hex } from "../../src/core/base/platform.js";

function factsOf(value) {
  const text = JSON.stringify(value);
  return {
    kind: "memo",
    address: sha256Hex(text),
    identity: sha256Hex(text),
    text,
    record: Buffer.from(text),
    visibility: "unlisted",
    publishers: [{ domain: value.author, keyUrl: `https://${value.author}/memo-key`, isOnDomain: true }],
    pins: [],
  };
}

async function judge({ memo, author, signature }, keys) {
  const url = `https://${author}/memo-key`;
  const [key] = keys?.get(url) ?? [];
  const holds =
    key &&
    (await checkSignature(usableKey(key.publicKey), Buffer.from(memo), Buffer.from(signature, "base64")));
  const verdict = !key ? "incomplete" : holds ? "accepted" : "refused";
  return {
    verdict,
    report: { verdict },
    refusals: verdict === "refused" ? [{ code: "forged", why: "The author did not sign this." }] : [],
    findings: [],
    signaturesHold: verdict === "accepted",
    keysUsed: key ? [{ url, ...key }] : [],
  };
}

export const memoFormat = {
  kind: "memo",
  title: "Memo",
  hasPublication: false,
  termsMember: "memo",
  recognises: (value) => "memo" in value,
  trace: /"memo"/,
  keysNeeded: "its author's key",
  keyDocument: {
    wellKnownPath: "/memo-key",
    redirects: 0,
    read: (bytes) => ({ value: [{ publicKey: Buffer.from(bytes).toString() }] }),
  },
  read: ({ value }) => ({
    facts: value && factsOf(value),
    refusalToRead: () => new InputError("bad_shape", "This is not a memo."),
    judge: (keys) => judge(value, keys),
  }),
  summarise: ({ verdict }) => ({
    result: verdict === "accepted" ? "ok" : "failed",
    headline: verdict,
    checks: [],
    findings: [],
    limitsTitle: "",
    limits: [],
  }),
  describe: ({ value }) => ({
    title: `A memo by ${value.author}`,
    parties: [{ name: value.author, role: "author" }],
    subject: value.memo,
    answers: Object.fromEntries(
      ["who", "what", "howMuch", "when"].map((question) => [question, { text: value.memo }]),
    ),
    events: [],
    sections: [{ title: "Memo", rows: [["text", value.memo]] }],
  }),
  limits: { title: "It does not establish", items: ["that the memo is true"] },
};
