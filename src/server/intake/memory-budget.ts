export interface Reservation {
  grow(bytes: number): void;
  release(): void;
}

/**
 * Limits what is held by requests that wait on a stranger. When it is full, the oldest is evicted rather than the
 * newest refused: an honest peer answers quickly, so those who stall cannot keep it out.
 */
export class MemoryBudget {
  readonly #holders = new Set<{ size: number; evict(): void }>();
  #used = 0;

  constructor(private readonly capacity: number) {}

  reserve(size: number, evict: () => void): Reservation {
    const holder = { size: 0, evict };
    this.#holders.add(holder);
    const grow = (more: number) => {
      if (!this.#holders.has(holder)) return;
      holder.size += more;
      this.#used += more;
      for (const oldest of this.#holders) {
        if (this.#used <= this.capacity) break;
        this.#remove(oldest);
        oldest.evict();
      }
    };
    grow(size);
    return { grow, release: () => this.#remove(holder) };
  }

  #remove(holder: { size: number; evict(): void }): void {
    if (this.#holders.delete(holder)) this.#used -= holder.size;
  }
}
