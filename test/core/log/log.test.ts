import { hash as digest } from "node:crypto";
import { expect, test } from "vitest";
import { recomputeLog, requireExtension } from "../../../src/core/log/audit.js";
import {
  isSignedBy,
  logKeyOf,
  parseCheckpoint,
  parseLogKey,
  signCheckpoint,
  stampedDigest,
} from "../../../src/core/log/checkpoint.js";
import { parseTilePath, positionsIn, tilePath } from "../../../src/core/log/tiles.js";
import {
  checkConsistency,
  checkInclusion,
  Frontier,
  leafHash,
  nodeHash,
  proveConsistency,
  proveInclusion,
} from "../../../src/core/log/tree.js";
import { newAgent } from "../../../src/sandbox/samples.js";

const hash = (...parts) => digest("sha256", Buffer.concat(parts), "buffer");
const entriesOf = (count, salt = "") => Array.from({ length: count }, (_, i) => hash(Buffer.from(salt + i)));

/** RFC 6962's own recursion. */
function rootOf(entries) {
  if (entries.length === 1) return hash(Buffer.of(0), entries[0]);
  const split = 2 ** Math.ceil(Math.log2(entries.length) - 1);
  return hash(Buffer.of(1), rootOf(entries.slice(0, split)), rootOf(entries.slice(split)));
}
const headOf = (entries) => ({ size: entries.length, root: rootOf(entries) });
const nodesOf = (entries) => async (positions) =>
  positions.map(({ level, index }) => rootOf(entries.slice(index * 2 ** level, (index + 1) * 2 ** level)));
const tilesFrom = (entries) => async (tile) =>
  tile.level === "entries"
    ? entries.slice(tile.index * 256, tile.index * 256 + tile.width)
    : nodesOf(entries)(positionsIn(tile.level, tile));

const damagedVersions = (proof) => [
  ...proof.map((node, i) => proof.with(i, hash(node))),
  [...proof, hash()],
  ...(proof.length > 0 ? [proof.slice(1)] : []),
];

test("every leaf and every older tree is proven at every size, and no damaged proof passes", async () => {
  const all = entriesOf(34);
  const heads = all.map((_, i) => headOf(all.slice(0, i + 1)));
  const frontier = new Frontier();
  for (let size = 1; size <= all.length; size++) {
    const entries = all.slice(0, size);
    const head = heads[size - 1];
    frontier.append(leafHash(all[size - 1]));
    expect(Buffer.from(frontier.root)).toEqual(head.root);
    for (let i = 0; i < size; i++) {
      const [leaf, older] = [leafHash(entries[i]), heads[i]];
      const [inclusion, consistency] = [
        await proveInclusion(i, size, nodesOf(entries)),
        await proveConsistency(i + 1, size, nodesOf(entries)),
      ];
      expect([checkInclusion(leaf, i, inclusion, head), checkConsistency(older, head, consistency)]).toEqual([
        true,
        true,
      ]);
      expect([
        checkInclusion(leaf, i + 1, inclusion, head),
        checkConsistency({ ...older, root: hash(older.root) }, head, consistency),
        ...damagedVersions(inclusion).map((proof) => checkInclusion(leaf, i, proof, head)),
        ...damagedVersions(consistency).map((proof) => checkConsistency(older, head, proof)),
      ]).not.toContain(true);
    }
  }
});

test("a hash depends on its own input alone, whatever its length", () => {
  for (const length of [0, 1, 31, 32, 33, 64, 65, 1000]) {
    const [entry, other] = [Buffer.alloc(length, 7), hash()];
    leafHash(other);
    expect([leafHash(entry), nodeHash(other, entry), nodeHash(entry, other)]).toEqual([
      hash(Buffer.of(0), entry),
      hash(Buffer.of(1), other, entry),
      hash(Buffer.of(1), entry, other),
    ]);
  }
});

test("an audit passes a log that grew, and catches one that shrank, forked or serves a wrong tile", async () => {
  const entries = entriesOf(600);
  const [head, read] = [headOf(entries), tilesFrom(entries)];
  const forked = headOf(entries.slice(0, 300).with(7, hash()));
  for (const check of [
    (earlier) => recomputeLog(head, read, { earlier }),
    (earlier) => requireExtension(earlier, head, read),
  ]) {
    for (const size of [1, 256, 300, 600]) await check(headOf(entries.slice(0, size)));
    await expect(check(headOf(entriesOf(601)))).rejects.toThrow("shrank");
    await expect(check(forked)).rejects.toThrow("rewritten");
  }
  for (const level of ["entries", 0, 1]) {
    const lying = async (tile) =>
      (await read(tile)).map((node, i) => (tile.level === level && i === 1 ? hash(node) : node));
    await expect(recomputeLog(head, lying)).rejects.toThrow("does not match");
  }
  await expect(recomputeLog(head, tilesFrom(entriesOf(600, "other")))).rejects.toThrow(
    "do not give the root",
  );
});

test("a tile has one path", () => {
  const tile = { level: 0, index: 1_234_067, width: 8 };
  expect([tilePath(tile), parseTilePath("tile/0/x001/x234/067.p/8")]).toEqual([
    "tile/0/x001/x234/067.p/8",
    tile,
  ]);
  for (const path of ["tile/0/x000/001", "tile/0/1", "tile/0/000.p/256", "tile/0/000.p/0", "tile/00/000"])
    expect(parseTilePath(path)).toBeUndefined();
});

test("a checkpoint is its log's alone, and a witness's line changes nothing", async () => {
  const { signer } = newAgent("log.example");
  const key = logKeyOf("log.example/1", signer.publicKey);
  const typed = Buffer.concat([Buffer.of(1), Buffer.from(signer.publicKey, "base64")]);
  expect(key.text).toBe(
    `log.example/1+${hash(Buffer.from("log.example/1\n"), typed).toString("hex", 0, 4)}+${typed.toString("base64")}`,
  );

  const head = headOf(entriesOf(3));
  const text = await signCheckpoint(head, key, signer);
  const witnessed = parseCheckpoint(`${text}— witness.example ${Buffer.alloc(68).toString("base64")}\n`);
  expect(await isSignedBy(witnessed, parseLogKey(key.text))).toBe(true);
  expect(Buffer.from(stampedDigest(witnessed))).toEqual(hash(head.root, hash(Buffer.from(text))));
  expect(await isSignedBy(parseCheckpoint(text.replace("\n3\n", "\n4\n")), key)).toBe(false);
  expect(await isSignedBy(witnessed, logKeyOf("log.example/2", signer.publicKey))).toBe(false);
  const ofAnotherLog = await signCheckpoint(head, { ...key, origin: "log.example/2" }, signer);
  const relabelled = ofAnotherLog.replace("— log.example/2", `— ${key.origin}`);
  expect(await isSignedBy(parseCheckpoint(relabelled), key)).toBe(false);
});

test("a checkpoint's lines are read in any order, and only a wrong line of the log's own key rejects it", async () => {
  const { signer } = newAgent("log.example");
  const key = logKeyOf("log.example/1", signer.publicKey);
  const head = headOf(entriesOf(3));
  const text = await signCheckpoint(head, key, signer);
  const [body, own] = text.split("\n\n");
  const withLines = (...lines) => parseCheckpoint(`${body}\n\n${lines.join("")}`);
  const lineOf = (name, id) => `— ${name} ${Buffer.concat([id, Buffer.alloc(64)]).toString("base64")}\n`;
  const [sameId, sameName] = [lineOf("witness.example", key.id), lineOf(key.origin, Buffer.alloc(4))];

  for (const lines of [
    [sameId, own],
    [sameName, own, sameId],
    [...Array(40).fill(sameName), own, own],
  ]) {
    expect(await isSignedBy(withLines(...lines), key)).toBe(true);
    expect(Buffer.from(stampedDigest(withLines(...lines), key))).toEqual(
      hash(head.root, hash(Buffer.from(text))),
    );
  }
  const forged = lineOf(key.origin, key.id);
  for (const lines of [
    [sameId, sameName],
    [forged, own],
    [own, forged],
  ])
    expect(await isSignedBy(withLines(...lines), key)).toBe(false);
});
