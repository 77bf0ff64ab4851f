import { thousands } from "../base/display.js";
import { sameBytes } from "../base/encoding.js";
import {
  LogFault,
  nodesFromTiles,
  TILE_HEIGHT,
  TILE_WIDTH,
  type Tile,
  type TileReader,
  tileAt,
  tilePath,
} from "./tiles.js";
import {
  checkConsistency,
  EMPTY_ROOT,
  Frontier,
  leafHash,
  proveConsistency,
  rootAt,
  type TreeHead,
} from "./tree.js";

/** Enough to hide a distant server's latency, in under a megabyte. */
const TILES_AT_ONCE = 16;

function requireNoShrinking(earlier: TreeHead, head: TreeHead): void {
  if (earlier.size <= head.size) return;
  throw new LogFault(`The log shrank from ${thousands(earlier.size)} entries to ${thousands(head.size)}.`);
}

const rewritten = ({ size }: TreeHead) =>
  new LogFault(
    `The log was rewritten: its first ${thousands(size)} entries no longer give the root signed for them.`,
  );

/** Proves from a few tiles that `head` extends `earlier`, or throws a LogFault. */
export async function requireExtension(earlier: TreeHead, head: TreeHead, read: TileReader): Promise<void> {
  requireNoShrinking(earlier, head);
  const root = await provenRootAt(earlier.size, head, read);
  if (!root) throw new LogFault("The log's tiles do not give the root in its signed checkpoint.");
  if (!sameBytes(root, earlier.root)) throw rewritten(earlier);
}

/** The root that the tree under `head` had at a smaller size. Undefined if the tiles are not that tree's. */
export async function provenRootAt(
  size: number,
  head: TreeHead,
  read: TileReader,
): Promise<Uint8Array | undefined> {
  if (size === 0) return EMPTY_ROOT;
  if (size === head.size) return head.root;
  const nodes = nodesFromTiles(head.size, read);
  const root = await rootAt(size, nodes);
  return checkConsistency({ size, root }, head, await proveConsistency(size, head.size, nodes))
    ? root
    : undefined;
}

interface RecomputeOptions {
  /** A tree that the log must extend. */
  earlier?: TreeHead;
  /** Leaves out the full tiles of `earlier`, which an earlier audit has recomputed. */
  onlyNewEntries?: boolean;
  onProgress?: (entries: number) => void;
}

/** Recomputes the whole tree from its entries, comparing every tile on the way, or throws a LogFault. */
export async function recomputeLog(
  head: TreeHead,
  read: TileReader,
  { earlier, onlyNewEntries, onProgress }: RecomputeOptions = {},
): Promise<void> {
  if (earlier) requireNoShrinking(earlier, head);
  const start = earlier && onlyNewEntries ? earlier.size - (earlier.size % TILE_WIDTH) : 0;
  const tree = await Frontier.at(start, nodesFromTiles(head.size, read));
  const compareWithEarlier = () => {
    if (tree.size === earlier?.size && !sameBytes(tree.root, earlier.root)) throw rewritten(earlier);
  };
  const upperTiles: { tile: Tile; hashes: Uint8Array[] }[] = [];
  const compareUpperNode = async (level: number, hash: Uint8Array) => {
    const position = tree.size / TILE_WIDTH ** level - 1;
    const tile = tileAt(level, Math.floor(position / TILE_WIDTH), head.size);
    if (upperTiles[level]?.tile.index !== tile.index) upperTiles[level] = { tile, hashes: await read(tile) };
    compareHash(tile, upperTiles[level]?.hashes[position % TILE_WIDTH], hash);
  };

  compareWithEarlier();
  while (tree.size < head.size) {
    const next = Array.from({ length: TILES_AT_ONCE }, (_, i) =>
      tileAt(0, tree.size / TILE_WIDTH + i, head.size),
    );
    const fetched = await Promise.all(
      next
        .filter(({ width }) => width > 0)
        .map((tile) => Promise.all([tile, read(tile), read({ ...tile, level: "entries" })])),
    );
    for (const [tile, leaves, entries] of fetched) {
      for (const [i, entry] of entries.entries()) {
        const leaf = leafHash(entry);
        compareHash(tile, leaves[i], leaf);
        for (const [below, node] of tree.append(leaf).entries()) {
          if ((below + 1) % TILE_HEIGHT === 0) await compareUpperNode((below + 1) / TILE_HEIGHT, node);
        }
        compareWithEarlier();
      }
    }
    onProgress?.(tree.size);
  }
  if (!sameBytes(tree.root, head.root))
    throw new LogFault("The entries do not give the root in the signed checkpoint.");
}

function compareHash(tile: Tile, served: Uint8Array | undefined, computed: Uint8Array): void {
  if (!served || !sameBytes(served, computed))
    throw new LogFault(`${tilePath(tile)} does not match the entries beneath it.`);
}
