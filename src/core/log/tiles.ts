// C2SP tlog-tiles: the tree cut into files of up to 256 hashes, and the checks that a reader can make from them.

import { thousands } from "../base/display.js";
import { concatBytes, sameBytes } from "../base/encoding.js";
import { InputError } from "../base/errors.js";
import { memoize } from "../base/memoize.js";
import {
  checkConsistency,
  EMPTY_ROOT,
  Frontier,
  HASH_BYTES,
  leafHash,
  type NodePosition,
  type NodeSource,
  proveConsistency,
  rootAt,
  type TreeHead,
} from "./tree.js";

export const TILE_HEIGHT = 8;
export const TILE_WIDTH = 2 ** TILE_HEIGHT;

export interface Tile {
  level: number | "entries";
  index: number;
  width: number;
}

/** Evidence against a log: something that it signed, or that contradicts what it signed. */
export class LogFault extends InputError {
  override name = "LogFault";
  constructor(message: string) {
    super("log_fault", message);
  }
}

export function tilePath({ level, index, width }: Tile): string {
  const digits = String(index);
  const groups = digits.padStart(Math.ceil(digits.length / 3) * 3, "0").replace(/(...)(?=.)/g, "x$1/");
  return `tile/${level}/${groups}${width < TILE_WIDTH ? `.p/${width}` : ""}`;
}

export function parseTilePath(path: string): Tile | undefined {
  const match = /^tile\/(entries|[0-6])\/((?:x\d{3}\/){0,4}\d{3})(?:\.p\/([1-9]\d{0,2}))?$/.exec(path);
  if (!match) return undefined;
  const tile: Tile = {
    level: match[1] === "entries" ? "entries" : Number(match[1]),
    index: Number(match[2]?.replace(/\D/g, "")),
    width: Number(match[3] ?? TILE_WIDTH),
  };
  return tile.width <= TILE_WIDTH && tilePath(tile) === path ? tile : undefined;
}

const leavesPerHash = (level: Tile["level"]) => (level === "entries" ? 1 : TILE_WIDTH ** level);

/** The tile as a tree of this size has it. Its width is zero or less if the tree has none. */
export function tileAt(level: Tile["level"], index: number, treeSize: number): Tile {
  const width = Math.min(TILE_WIDTH, Math.floor(treeSize / leavesPerHash(level)) - index * TILE_WIDTH);
  return { level, index, width };
}

export function* tilesOf(treeSize: number): Generator<Tile> {
  const levels: Tile["level"][] = ["entries"];
  for (let level = 0; leavesPerHash(level) <= treeSize; level++) levels.push(level);
  for (const level of levels) {
    for (let index = 0; tileAt(level, index, treeSize).width > 0; index++)
      yield tileAt(level, index, treeSize);
  }
}

export const positionsIn = (level: number, { index, width }: Tile): NodePosition[] =>
  Array.from({ length: width }, (_, i) => ({ level: level * TILE_HEIGHT, index: index * TILE_WIDTH + i }));

const ENTRY_LENGTH = Uint8Array.of(0, HASH_BYTES);
const prefixOf = ({ level }: Tile) => (level === "entries" ? ENTRY_LENGTH : new Uint8Array());

export const encodeTile = (tile: Tile, hashes: Uint8Array[]): Uint8Array =>
  concatBytes(...hashes.flatMap((hash) => [prefixOf(tile), hash]));

/** Undefined if the bytes do not have this tile's form. They then say nothing about the log. */
export function decodeTile(tile: Tile, bytes: Uint8Array): Uint8Array[] | undefined {
  const prefix = prefixOf(tile);
  const stride = prefix.length + HASH_BYTES;
  if (bytes.length !== tile.width * stride) return undefined;
  const items = Array.from({ length: tile.width }, (_, i) => bytes.subarray(i * stride, (i + 1) * stride));
  if (!items.every((item) => sameBytes(item.subarray(0, prefix.length), prefix))) return undefined;
  return items.map((item) => item.subarray(prefix.length));
}

export type TileReader = (tile: Tile) => Promise<Uint8Array[]>;

/** Nodes worked out from a log's tiles. They are untrusted until a proof built from them is checked. */
export function nodesFromTiles(treeSize: number, read: TileReader): NodeSource {
  const readOnce = memoize(read, { key: tilePath });
  const nodeAt = async ({ level, index }: NodePosition) => {
    const count = 2 ** (level % TILE_HEIGHT);
    const first = index * count;
    const tile = tileAt(Math.floor(level / TILE_HEIGHT), Math.floor(first / TILE_WIDTH), treeSize);
    const subtree = new Frontier();
    for (const hash of (await readOnce(tile)).slice(first % TILE_WIDTH, (first % TILE_WIDTH) + count))
      subtree.append(hash);
    return subtree.root;
  };
  return (positions) => Promise.all(positions.map(nodeAt));
}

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

export interface RecomputeOptions {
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
