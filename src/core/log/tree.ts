// RFC 6962 tree arithmetic. It knows nothing of storage: hashes come from a NodeSource.
import { concatBytes, sameBytes } from "../base/encoding.js";
import { sha256 } from "../base/platform.js";

export const HASH_BYTES = 32;
export const EMPTY_ROOT = sha256(new Uint8Array());

/** The root of the complete subtree over leaves index·2^level up to (index+1)·2^level. */
export interface NodePosition {
  level: number;
  index: number;
}

/** Gives the hashes in the order asked, or throws. */
export type NodeSource = (positions: readonly NodePosition[]) => Promise<Uint8Array[]>;

export interface TreeHead {
  size: number;
  root: Uint8Array;
}

/** Leaves from `start` up to, and not including, `end`. */
type Span = readonly [start: number, end: number];

// One buffer serves all input of the usual length: a large seal would otherwise allocate millions.
const preimage = new Uint8Array(1 + 2 * HASH_BYTES);
const leafPreimage = preimage.subarray(0, 1 + HASH_BYTES);

const isHash = (bytes: Uint8Array) => bytes.length === HASH_BYTES;

/** RFC 6962 section 2.1. */
export function leafHash(entry: Uint8Array): Uint8Array {
  if (!isHash(entry)) return sha256(concatBytes(Uint8Array.of(0), entry));
  preimage[0] = 0;
  preimage.set(entry, 1);
  return sha256(leafPreimage);
}

export function nodeHash(left: Uint8Array, right: Uint8Array): Uint8Array {
  if (!isHash(left) || !isHash(right)) return sha256(concatBytes(Uint8Array.of(1), left, right));
  preimage[0] = 1;
  preimage.set(left, 1);
  preimage.set(right, 1 + HASH_BYTES);
  return sha256(preimage);
}

/** The complete subtrees that make up a span, largest first. */
function subtreesOf([start, end]: Span): NodePosition[] {
  const positions: NodePosition[] = [];
  for (let next = start; next < end; ) {
    // By doubling, since Math.log2 rounds up near 2^53.
    let level = 0;
    let width = 1;
    for (; 2 * width <= end - next; width *= 2) level++;
    positions.push({ level, index: next / width });
    next += width;
  }
  return positions;
}

const rootOfSubtrees = (hashes: readonly Uint8Array[]): Uint8Array =>
  hashes.length === 0 ? EMPTY_ROOT : hashes.reduceRight((right, left) => nodeHash(left, right));

async function hashSpans(spans: Span[], source: NodeSource): Promise<Uint8Array[]> {
  const positions: NodePosition[] = [];
  const ends = spans.map((span) => positions.push(...subtreesOf(span)));
  const hashes = await source(positions);
  return ends.map((end, i) => rootOfSubtrees(hashes.slice(ends[i - 1] ?? 0, end)));
}

export async function rootAt(size: number, source: NodeSource): Promise<Uint8Array> {
  return rootOfSubtrees(await source(subtreesOf([0, size])));
}

/** The siblings of a leaf and of its ancestors, from the leaf to the root. */
function siblingsOf(index: number, size: number): Span[] {
  const siblings: Span[] = [];
  for (let width = 1, node = index; width < size; width *= 2, node = Math.floor(node / 2)) {
    const start = (node % 2 === 0 ? node + 1 : node - 1) * width;
    // At the tree's right edge a sibling is cut short, or absent.
    if (start < size) siblings.push([start, Math.min(start + width, size)]);
  }
  return siblings;
}

/** For each hash of an inclusion proof, whether it stands to the left. */
export const siblingSides = (index: number, size: number): boolean[] =>
  siblingsOf(index, size).map(([start]) => start < index);

export const proveInclusion = (index: number, size: number, source: NodeSource): Promise<Uint8Array[]> =>
  hashSpans(siblingsOf(index, size), source);

const isWithin = (value: number, least: number, most: number) =>
  Number.isSafeInteger(value) && Number.isSafeInteger(most) && value >= least && value <= most;

export function checkInclusion(
  leaf: Uint8Array,
  index: number,
  proof: Uint8Array[],
  head: TreeHead,
): boolean {
  if (!isWithin(index, 0, head.size - 1) || ![leaf, ...proof].every(isHash)) return false;
  const sides = siblingSides(index, head.size);
  if (proof.length !== sides.length) return false;
  const root = proof.reduce(
    (hash, sibling, i) => (sides[i] ? nodeHash(sibling, hash) : nodeHash(hash, sibling)),
    leaf,
  );
  return sameBytes(root, head.root);
}

/** The old tree's last complete subtree, and its siblings on the way to the new root. */
function consistencyPath(oldSize: number, newSize: number): { seed: Span; siblings: Span[] } {
  const siblings = siblingsOf(oldSize - 1, newSize);
  let start = oldSize - 1;
  for (
    let next = siblings[0];
    next?.[1] === start && oldSize - next[0] === 2 * (oldSize - start);
    next = siblings[0]
  ) {
    start = next[0];
    siblings.shift();
  }
  return { seed: [start, oldSize], siblings };
}

export async function proveConsistency(
  oldSize: number,
  newSize: number,
  source: NodeSource,
): Promise<Uint8Array[]> {
  if (oldSize === newSize) return [];
  const { seed, siblings } = consistencyPath(oldSize, newSize);
  // A seed that starts at zero is the old root, which the checker already has.
  return hashSpans(seed[0] === 0 ? siblings : [seed, ...siblings], source);
}

/** A proof from the empty tree shows nothing, and is rejected. */
export function checkConsistency(older: TreeHead, newer: TreeHead, proof: Uint8Array[]): boolean {
  if (!isWithin(older.size, 1, newer.size)) return false;
  if (older.size === newer.size) return proof.length === 0 && sameBytes(older.root, newer.root);
  const { seed, siblings } = consistencyPath(older.size, newer.size);
  const [first, ...rest] = seed[0] === 0 ? [older.root, ...proof] : proof;
  if (!first || rest.length !== siblings.length || ![first, ...rest].every(isHash)) return false;
  let oldRoot = first;
  let newRoot = first;
  for (const [i, hash] of rest.entries()) {
    const isLeft = (siblings[i]?.[0] ?? 0) < seed[0];
    if (isLeft) oldRoot = nodeHash(hash, oldRoot);
    newRoot = isLeft ? nodeHash(hash, newRoot) : nodeHash(newRoot, hash);
  }
  return sameBytes(oldRoot, older.root) && sameBytes(newRoot, newer.root);
}

/** A growing tree, held as its right edge: one hash for each set bit of its size. */
export class Frontier {
  #size = 0;
  #subtrees: Uint8Array[] = [];

  static async at(size: number, source: NodeSource): Promise<Frontier> {
    const frontier = new Frontier();
    frontier.#size = size;
    frontier.#subtrees = await source(subtreesOf([0, size]));
    return frontier;
  }

  get size(): number {
    return this.#size;
  }

  get root(): Uint8Array {
    return rootOfSubtrees(this.#subtrees);
  }

  /** Adds a leaf, and returns the interior nodes that it completes, from level 1 upward. */
  append(leaf: Uint8Array): Uint8Array[] {
    const completed: Uint8Array[] = [];
    let hash = leaf;
    for (let carry = this.#size; carry % 2 === 1; carry = (carry - 1) / 2) {
      const left = this.#subtrees.pop();
      if (!left) throw new RangeError("The frontier has fewer subtrees than its size implies.");
      hash = nodeHash(left, hash);
      completed.push(hash);
    }
    this.#subtrees.push(hash);
    this.#size++;
    return completed;
  }
}
