import { createHash } from "node:crypto";
import { ml_dsa44 } from "@noble/post-quantum/ml-dsa.js";
import { expect, test } from "vitest";
import { logKeyOf, parseCheckpoint, signCheckpoint } from "../../../src/core/log/checkpoint.js";
import { cosign, judgeCosignatures } from "../../../src/core/log/cosignature.js";
import { meetsQuorum, parsePolicy } from "../../../src/core/log/policy.js";
import { verifierKeyOf } from "../../../src/core/log/signed-note.js";
import { parseTrustedKey, trustedKeys } from "../../../src/core/log/trusted-keys.js";
import { generatePrivateKey, signerFromPem } from "../../../src/index.js";

const newSigner = () => signerFromPem(generatePrivateKey());
const logSigner = newSigner();
const logKey = logKeyOf("me@log.example/1", logSigner.publicKey);
const [a, b, c] = ["a", "b", "c"].map((name) => {
  const signer = newSigner();
  return { signer, key: verifierKeyOf("witness", `${name}.example`, signer.publicKey) };
});
const WITNESSES = `witness a ${a.key.text} https://a.example\nwitness b ${b.key.text}\nwitness c ${c.key.text}\n`;
const policy = parsePolicy(`log ${logKey.text}\n${WITNESSES}group two 2 a b c\nquorum two\n`);

const signed = await signCheckpoint({ size: 3, root: new Uint8Array(32) }, logKey, logSigner);
const { body } = parseCheckpoint(signed);
const lineOf = ({ key, signer }, seconds = 1_800_000_000, text = body) =>
  cosign(text, key, signer, new Date(seconds * 1000));

async function judge(...lines) {
  const { cosigned, wrong, isQuorumMet } = await judgeCosignatures(
    parseCheckpoint(signed + (await Promise.all(lines)).join("")),
    policy,
  );
  return [
    cosigned.map(({ witness }) => witness.name).join(""),
    wrong.map(({ name }) => name).join(""),
    isQuorumMet,
  ];
}

test("a cosignature has the bytes that tlog-cosignature gives", async () => {
  const typed = Buffer.concat([Buffer.of(4), Buffer.from(a.signer.publicKey, "base64")]);
  const id = createHash("sha256").update("a.example\n").update(typed).digest().subarray(0, 4);
  const signature = a.signer.sign(Buffer.from(`cosignature/v1\ntime 1800000000\n${body}`));
  const bytes = Buffer.concat([id, Buffer.from("000000006b49d200", "hex"), signature]);
  expect([a.key.text, await lineOf(a)]).toEqual([
    `a.example+${id.toString("hex")}+${typed.toString("base64")}`,
    `— a.example ${bytes.toString("base64")}\n`,
  ]);
  const { cosigned } = await judgeCosignatures(parseCheckpoint(signed + (await lineOf(a))), policy);
  expect(cosigned[0].time).toBe("2027-01-15T08:00:00Z");
});

test("an ML-DSA-44 cosignature signs the tree as a subtree, and may state no time", async () => {
  const { publicKey, secretKey } = ml_dsa44.keygen(new Uint8Array(32));
  const typed = Buffer.concat([Buffer.of(6), publicKey]);
  const id = createHash("sha256").update("q.example\n").update(typed).digest().subarray(0, 4);
  const policy = parsePolicy(
    `witness q q.example+${id.toString("hex")}+${typed.toString("base64")}\nquorum q`,
  );
  const hex = (text) => Buffer.from(text, "hex");
  const timeIn = async ({ time = "000000006b49d200", stated = time, size = 3, cut = 0 }) => {
    const message = Buffer.concat([
      Buffer.from("subtree/v1\n\0\x09q.example"),
      hex(time),
      Buffer.from("\x10me@log.example/1"),
      hex(`${"0".repeat(31)}${size}`),
      Buffer.alloc(32),
    ]);
    const bytes = Buffer.concat([id, hex(stated), ml_dsa44.sign(message, secretKey).subarray(cut)]);
    const checkpoint = parseCheckpoint(`${signed}— q.example ${bytes.toString("base64")}\n`);
    const { cosigned, wrong, isQuorumMet } = await judgeCosignatures(checkpoint, policy, async () => true);
    expect(isQuorumMet).toBe(wrong.length === 0);
    return isQuorumMet ? cosigned[0].time : "wrong";
  };
  const cases = [{}, { time: "0".repeat(16) }, { size: 4 }, { stated: "000000006b49d201" }, { cut: 1 }];
  expect(await Promise.all(cases.map(timeIn))).toEqual([
    "2027-01-15T08:00:00Z",
    null,
    "wrong",
    "wrong",
    "wrong",
  ]);
});

test("a quorum needs enough different witnesses, and one wrong line spoils it", async () => {
  const stranger = { signer: logSigner, key: verifierKeyOf("witness", "b.example", logSigner.publicKey) };
  const postQuantum = `— b.example ${Buffer.alloc(2432, 7).toString("base64")}\n`;
  expect(await judge()).toEqual(["", "", false]);
  expect(await judge(lineOf(c), postQuantum, lineOf(a))).toEqual(["ac", "", true]);
  expect(await judge(lineOf(a), lineOf(a), lineOf(a, 5))).toEqual(["a", "", false]);
  expect(await judge(lineOf(a), lineOf(stranger))).toEqual(["a", "", false]);

  const wrongLines = [
    lineOf(b, 5, body.replace("\n3\n", "\n4\n")),
    lineOf({ ...b, signer: a.signer }),
    lineOf(b, 0),
    lineOf(b, 3e11),
    `— b.example ${Buffer.concat([b.key.id, Buffer.of(1)]).toString("base64")}\n`,
  ];
  for (const line of wrongLines)
    expect(await judge(lineOf(a), lineOf(b), line, lineOf(c))).toEqual(["ac", "b", false]);
});

test("groups nest, and `none` needs nobody", () => {
  const meets = (rules, names) => {
    const read = parsePolicy(WITNESSES + rules);
    return meetsQuorum(
      read,
      read.witnesses.filter(({ name }) => names.includes(name)),
    );
  };
  const subsets = ["", "a", "b", "c", "ab", "ac", "bc", "abc"];
  const passing = (rules) => subsets.filter((names) => meets(rules, names));
  expect(passing("group x any a b\ngroup y all x c\nquorum y")).toEqual(["ac", "bc", "abc"]);
  expect(passing("quorum b")).toEqual(["b", "ab", "bc", "abc"]);
  expect(passing("quorum none")).toEqual(subsets);
});

test("a policy may have a byte order mark, comments, tabs and indentation", () => {
  const typed = `\uFEFF# Ours\n\n  log\t${logKey.text}  \n${WITNESSES}\t#group\ngroup  two 2 a b c\nquorum two`;
  expect([parsePolicy(typed), parsePolicy(Buffer.from(typed))]).toEqual([policy, policy]);
});

const renamed = verifierKeyOf("witness", "other.example", a.signer.publicKey).text;
const ofType = (type, bytes) => `w.example+00000000+${Buffer.alloc(1 + bytes, type).toString("base64")}`;

test.each([
  ["quorum a\r\n", "Line 4 of the policy: It holds a carriage return"],
  ["# \0\nquorum a", "control character"],
  ["", "no quorum line"],
  ["quorum a\nquorum b", "only one quorum"],
  ["quorum a b", "The form is"],
  ["Quorum a", 'starts with "Quorum"'],
  ["quorum x\ngroup x any a", 'above it is named "x"'],
  ["group x any x", 'above it is named "x"'],
  ["group x 2 a a", "must not count twice"],
  ["group x any a\ngroup y 2 x a", "must not count twice"],
  [`witness d ${renamed}`, "must not count twice"],
  [`log ${logKey.text}\nlog ${logKeyOf("other.example", logSigner.publicKey).text}`, "same key"],
  ["group x 0 a", "from 1 to 1"],
  ["group x 3 a b", "from 1 to 2"],
  ["group a any b", "already taken"],
  ["group none any a", "reserved"],
  [`witness d ${ofType(5, 32)}`, "0x05, which Chirograph cannot check"],
  [`witness d ${ofType(6, 32)}`, "not a usable ML-DSA-44 key"],
  [`log ${ofType(6, 1312)}`, "which is a witness's"],
  [`witness d ${logKey.text}`, "which is a log's"],
  [`log ${a.key.text}`, "which is a witness's"],
  [`witness d ${"ab".repeat(32)}`, "Sigsum"],
  [`witness d ${renamed.replace("other", "third")}`, "id does not match"],
  [`witness d ${ofType(4, 31)}`, "not a usable Ed25519 key"],
  [`#${"x".repeat(270_000)}`, "over 256 KiB"],
])("a bad policy is refused with its cause (%#)", (lines, why) => {
  expect(() => parsePolicy(WITNESSES + lines)).toThrow(why);
});

test("a policy in UTF-16 is refused with its cause", () => {
  expect(() => parsePolicy(Buffer.from("\uFEFFquorum none\n", "utf16le"))).toThrow("Save it as UTF-8");
});

test("KEY@HEIGHT limits a key, however else it is given", () => {
  const limits = (...given) => trustedKeys(given, policy).map(({ key, lastBlock }) => [key.text, lastBlock]);
  expect(limits()).toEqual([[logKey.text, undefined]]);
  expect(limits(` ${logKey.text}@0\n`)).toEqual([[logKey.text, 0]]);
  expect(limits(logKey.text, `${logKey.text}@7`, `${logKey.text}@9`)).toEqual([[logKey.text, 7]]);
  for (const height of ["", "-1", "1e3", "900,000", "0x10"])
    expect(() => parseTrustedKey(`${logKey.text}@${height}`)).toThrow("block height in digits");
  expect(() => parseTrustedKey("log.example@5")).toThrow("origin+id+key");
});
