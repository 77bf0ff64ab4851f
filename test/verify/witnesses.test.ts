import { expect, test } from "vitest";
import { fromBase64, toBase64 } from "../../src/core/base/encoding.js";
import { parseCheckpoint, parseLogKey, signCheckpoint } from "../../src/core/log/checkpoint.js";
import { leafHash, nodeHash } from "../../src/core/log/tree.js";
import { verifyBundle } from "../../src/index.js";
import { newAgent, sampleAgreement } from "../../src/sandbox/samples.js";
import { leafOf } from "../../src/verify/log.js";
import { cosigned, newWitness, testLog } from "../support/bundles.js";

const parties = ["buyer.example", "seller.example"].map(newAgent);
const agreement = () => sampleAgreement(...parties);
const witnesses = ["alder", "birch", "cedar"].map(newWitness);
const [alder, birch] = witnesses;
const log = testLog(parties);
const [, bundle] = await log.anchor(await agreement(), await agreement());
const [later] = await log.anchor(await agreement());
const block = [bundle, later].map(log.blockOf);
const policy = `log ${log.logKey}\n${witnesses.map(({ name, key }) => `witness ${name} ${key.text}\n`).join("")}group two 2 alder birch cedar\nquorum two\n`;

const verify = (input, options = { policy }) => verifyBundle(JSON.stringify(input), { block, ...options });
const logResult = async (input, options) => (await verify(input, options)).checks.log.result;
const edited = (input, edit) => ({
  ...input,
  witnessed: { ...input.witnessed, checkpoint: edit(input.witnessed.checkpoint) },
});

test("a policy's log lines are log keys, and the report names who cosigned and when", async () => {
  const witnessed = await log.witnessed(bundle, [birch, alder, newWitness("stranger")]);
  expect(await verify(witnessed)).toMatchObject({
    verdict: "ok",
    witnesses: ["alder", "birch"].map((name) => ({ name, time: "2026-10-01T09:30:00Z" })),
    checks: { log: { why: expect.stringContaining("alder at 2026-10-01T09:30:00Z") } },
  });
});

test("with too few cosignatures the log is unchecked, and its word ties no key to a domain", async () => {
  for (const input of [
    bundle,
    await log.witnessed(bundle, [alder]),
    await log.witnessed(bundle, [alder, alder]),
  ]) {
    expect((await verify(input)).checks).toMatchObject({
      log: { result: "unchecked" },
      domains: { result: "unchecked" },
    });
  }
  expect(await logResult(bundle, { policy: `log ${log.logKey}\nquorum none\n` })).toBe("ok");
});

test("cosignatures on the bundle's own checkpoint count, wherever their lines stand", async () => {
  const [body, lines] = (await cosigned(bundle.log.checkpoint, [alder, birch])).split("\n\n");
  const checkpoint = `${body}\n\n${lines.trim().split("\n").reverse().join("\n")}\n`;
  expect((await verify({ ...bundle, log: { ...bundle.log, checkpoint } })).verdict).toBe("ok");
});

test("a wrong cosignature by a named witness fails, even beside a quorum", async () => {
  const forger = { ...witnesses[2], signer: alder.signer };
  expect((await verify(await log.witnessed(bundle, [alder, birch, forger]))).checks.log).toEqual({
    result: "failed",
    why: expect.stringContaining("cedar"),
  });
});

test("a witnessed checkpoint must hold this entry, and be this log's", async () => {
  const witnessed = await log.witnessed(bundle, witnesses);
  const fork = testLog(parties, { signer: log.signer });
  const [, forked] = await fork.anchor(await agreement(), await agreement());
  expect(await logResult({ ...forked, witnessed: witnessed.witnessed })).toBe("failed");
  expect(await logResult(edited(witnessed, (text) => text.replace(/— records.*\n/, "")))).toBe("unchecked");
  const [, otherSignature] = forked.log.checkpoint.split("\n\n");
  expect(await logResult(edited(witnessed, (text) => text.replace(/— records.*\n/, otherSignature)))).toBe(
    "failed",
  );
});

test("KEY@HEIGHT trusts a key only up to that block, even if a policy lists it too", async () => {
  const logKey = `${log.logKey}@${bundle.bitcoin.height}`;
  for (const options of [
    { logKey },
    { logKey: [log.logKey, logKey], policy: `log ${log.logKey}\nquorum none\n` },
  ]) {
    expect(await logResult(bundle, options)).toBe("ok");
    expect(await logResult(later, options)).toBe("failed");
    expect(await logResult(bundle, { ...options, block: [] })).toBe("unchecked");
    const backdated = { ...later, bitcoin: bundle.bitcoin };
    expect((await verify(backdated, options)).checks).toMatchObject({
      log: { result: "unchecked" },
      time: { result: "failed" },
    });
  }
});

test("a block dates only the signature of the bundle's own log key, wherever that line stands", async () => {
  const thief = testLog(parties, { chain: log.chain });
  const [early] = await thief.anchor(await agreement());
  const lineOf = (checkpoint) => checkpoint.split("\n\n")[1];
  const leaked = lineOf(
    await signCheckpoint(parseCheckpoint(early.log.checkpoint), parseLogKey(log.logKey), log.signer),
  );
  const backdated = {
    ...early,
    log: { ...early.log, key: log.logKey, checkpoint: early.log.checkpoint + leaked },
  };
  const options = { logKey: `${log.logKey}@${early.bitcoin.height}`, block: log.blockOf(early) };
  expect((await verify(backdated, options)).checks).toMatchObject({
    log: { result: "unchecked" },
    time: { result: "failed" },
  });

  const checkpoint = bundle.log.checkpoint.replace("\n\n", `\n\n${lineOf(early.log.checkpoint)}`);
  expect(
    (await verify({ ...bundle, log: { ...bundle.log, checkpoint } }, { logKey: log.logKey })).verdict,
  ).toBe("ok");
});

test("two checkpoints that both hold the entry, but differ in a later one, are two histories", async () => {
  const [record, next] = [await agreement(), await agreement()];
  const honest = testLog(parties);
  const [own] = await honest.anchor(record, next);
  const leaf = leafOf(own);
  const witnessedWith = async (second) => {
    const third = leafHash(Buffer.from("a third entry"));
    const head = { size: 3, root: nodeHash(nodeHash(leaf, second), third) };
    const checkpoint = await signCheckpoint(head, parseLogKey(honest.logKey), honest.signer);
    const witnessed = { checkpoint, inclusion: [second, third].map(toBase64) };
    return (await verify({ ...own, witnessed }, { policy: `log ${honest.logKey}\nquorum none\n` })).checks
      .log;
  };
  expect((await witnessedWith(fromBase64(own.log.inclusion[0]))).result).toBe("ok");
  expect(await witnessedWith(leafHash(Buffer.from("another second entry")))).toEqual({
    result: "failed",
    why: expect.stringContaining("two histories"),
  });
});
