// C2SP tlog-tiles: the tree cut into files of up to 256 hashes.

import { concatBytes, sameBytes } from "../base/encoding.js";
import { InputError } from "../base/errors.js";
import { memoize } from "../base/memoize.js";
import { Frontier, HASH_BYTES, type NodePosition, type NodeSource } from "./tree.js";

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
