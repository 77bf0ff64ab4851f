import { overloaded } from "./failure.js";

interface Reservation {
  grow(bytes: number): void;
  release(): void;
}

interface Holder {
  client: string;
  size: number;
  evict(): void;
}

/** A client that holds more than this part of the whole is evicted before any other. */
const FAIR_PART = 1 / 8;

/** Limits the work in progress, in bytes or in any other unit. Work that should wait its turn uses p-limit instead. */
export class Capacity {
  /** Oldest first. */
  readonly #holders = new Set<Holder>();
  readonly #usedBy = new Map<string, number>();
  #used = 0;

  constructor(private readonly capacity: number) {}

  hasRoomFor = (size: number): boolean => this.#used + size <= this.capacity;

  /** For our own work, which soon ends. When there is no room, new work is refused at once. */
  async admit<T>(size: number, work: () => Promise<T>): Promise<T> {
    if (!this.hasRoomFor(size)) throw overloaded();
    this.#used += size;
    try {
      return await work();
    } finally {
      this.#used -= size;
    }
  }

  /**
   * For work that waits on a stranger. When there is no room, the oldest is evicted rather than the newest refused:
   * an honest peer answers quickly, so those who stall cannot keep it out.
   */
  reserve(size: number, evict: () => void, client = ""): Reservation {
    const holder = { client, size: 0, evict };
    this.#holders.add(holder);
    const grow = (more: number) => {
      if (!this.#holders.has(holder)) return;
      this.#resize(holder, more);
      while (this.#used > this.capacity) {
        const evicted = this.#nextToEvict() ?? holder;
        this.#remove(evicted);
        evicted.evict();
      }
    };
    grow(size);
    return { grow, release: () => this.#remove(holder) };
  }

  #nextToEvict(): Holder | undefined {
    for (const holder of this.#holders)
      if ((this.#usedBy.get(holder.client) ?? 0) > this.capacity * FAIR_PART) return holder;
    return this.#holders.values().next().value;
  }

  #remove(holder: Holder): void {
    if (this.#holders.delete(holder)) this.#resize(holder, -holder.size);
  }

  #resize(holder: Holder, change: number): void {
    holder.size += change;
    this.#used += change;
    const used = (this.#usedBy.get(holder.client) ?? 0) + change;
    if (used > 0) this.#usedBy.set(holder.client, used);
    else this.#usedBy.delete(holder.client);
  }
}
