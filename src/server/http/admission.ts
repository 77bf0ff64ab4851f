import { overloaded } from "./answers.js";

/** Bounds the work in hand. Past the bound, new work is shed at once. */
export class Admission {
  #used = 0;

  constructor(private readonly capacity: number) {}

  async admit<T>(size: number, work: () => Promise<T>): Promise<T> {
    if (this.#used + size > this.capacity) throw overloaded();
    this.#used += size;
    try {
      return await work();
    } finally {
      this.#used -= size;
    }
  }
}
