// What must hold at the end of a run, whatever was done to the cluster.
import { equal, ok } from "node:assert/strict";
import { sameBytes, toHex } from "../../src/core/base/encoding.js";
import { parseCheckpoint } from "../../src/core/log/checkpoint.js";
import { decodeTile, tilePath, tilesOf } from "../../src/core/log/tiles.js";
import { Frontier, leafHash } from "../../src/core/log/tree.js";
import { decodeProof } from "../../src/core/ots/codec.js";
import { bitcoinClaimsOf } from "../../src/core/ots/timestamp.js";
import { call } from "../support/http.js";

export async function entriesAt(url) {
  const { size } = parseCheckpoint((await call(`${url}/log/checkpoint`)).text);
  const entries = [];
  for (const tile of tilesOf(size))
    if (tile.level === "entries")
      entries.push(...decodeTile(tile, (await call(`${url}/log/${tilePath(tile)}`)).bytes));
  return entries;
}

/** The checkpoints that are not of a prefix of these entries. If there are none, no two of them disagree. */
export function strayCheckpoints(texts, entries) {
  const tree = new Frontier();
  return [...texts]
    .map(parseCheckpoint)
    .sort((a, b) => a.size - b.size)
    .filter(({ size, root }) => {
      while (tree.size < Math.min(size, entries.length)) tree.append(leafHash(entries[tree.size]));
      return tree.size !== size || !sameBytes(tree.root, root);
    })
    .map(({ text }) => text);
}

/** The record's proof reaches a block, and names no block that is not in the chain as it is now. */
export function expectTrueProof(address, bytes, chain) {
  const { timestamp } = decodeProof(bytes);
  const claims = bitcoinClaimsOf(timestamp);
  ok(toHex(timestamp.message) === address && claims.length > 0, `${address} has no anchored proof`);
  for (const { height, message } of claims)
    equal(toHex(message), toHex(chain.headers.get(height).merkleRoot), `${address} has a false anchor`);
}

/** The process is alive. Its lines are JSON, report no fault of ours, and hold nothing of a record. */
export function expectCleanLog({ child, output }) {
  equal(child.exitCode, null, `A process died by itself: ${output.slice(-20).join("\n")}`);
  for (const line of output)
    ok(
      line.startsWith('{"level"') &&
        !/"level":"error"|(buyer|seller|party-\d+)\.example|Translate/.test(line),
      line,
    );
}
