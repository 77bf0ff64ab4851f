import { overloaded } from "./failure.js";

/** Limits the work in progress. Past the limit, new work is refused at once. */
export class Admission {
  #used = 0;

  constructor(private readonly capacity: number) {}

  hasRoomFor = (size: number): boolean => this.#used + size <= this.capacity;

  async admit<T>(size: number, work: () => Promise<T>): Promise<T> {
    if (!this.hasRoomFor(size)) throw overloaded();
    this.#used += size;
    try {
      return await work();
    } finally {
      this.#used -= size;
    }
  }
}
