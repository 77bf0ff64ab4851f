import { type NodeSource, nodeHash, rootOfSubtrees, subtreesOf } from "./tree.js";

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
