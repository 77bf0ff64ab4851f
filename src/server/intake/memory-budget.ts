export interface Place {
  grow(bytes: number): void;
  leave(): void;
}

/**
 * Bounded room for requests that wait on a stranger. When it is full the oldest is put out, rather than
 * the newest turned away: an honest peer answers at once, so those who stall cannot keep it from its turn.
 */
export class MemoryBudget {
  readonly #members = new Set<{ size: number; evict(): void }>();
  #used = 0;

  constructor(private readonly capacity: number) {}

  join(size: number, evict: () => void): Place {
    const member = { size: 0, evict };
    this.#members.add(member);
    const grow = (more: number) => {
      if (!this.#members.has(member)) return;
      member.size += more;
      this.#used += more;
      for (const oldest of this.#members) {
        if (this.#used <= this.capacity) break;
        this.#remove(oldest);
        oldest.evict();
      }
    };
    grow(size);
    return { grow, leave: () => this.#remove(member) };
  }

  #remove(member: { size: number; evict(): void }): void {
    if (this.#members.delete(member)) this.#used -= member.size;
  }
}
