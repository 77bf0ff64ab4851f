import { createHash } from "node:crypto";
import { logKeyOf, signCheckpoint } from "../../src/core/log/checkpoint.js";
import { encodeTile, positionsIn, tilePath, tilesOf } from "../../src/core/log/tiles.js";
import { Frontier, leafHash } from "../../src/core/log/tree.js";
import { newAgent } from "../../src/sandbox/samples.js";

export function newLogKey(origin = "records.example/log") {
  const { signer } = newAgent("records.example");
  return { signer, ...logKeyOf(origin, signer.publicKey) };
}

function rootOf(entries) {
  const tree = new Frontier();
  for (const entry of entries) tree.append(leafHash(entry));
  return tree.root;
}

/** The files of a log of made-up entries, by path. Logs with the same `history` extend one another. */
export async function logFiles(key, size, history = "") {
  const entries = Array.from({ length: size }, (_, i) =>
    createHash("sha256").update(`${history} ${i}`).digest(),
  );
  const nodeAt = ({ level, index }) => rootOf(entries.slice(index * 2 ** level, (index + 1) * 2 ** level));
  const contentOf = (tile) =>
    tile.level === "entries"
      ? entries.slice(tile.index * 256).slice(0, 256)
      : positionsIn(tile.level, tile).map(nodeAt);
  return {
    key: `${key.text}\n`,
    checkpoint: await signCheckpoint({ size, root: rootOf(entries) }, key, key.signer),
    ...Object.fromEntries(
      [...tilesOf(size)].map((tile) => [tilePath(tile), encodeTile(tile, contentOf(tile))]),
    ),
  };
}
