// How often one Esplora server may be asked. Each process keeps its own account.
import { retryAfterOf, retryDelay } from "./retry.js";

/** Public servers allow about 700 requests an hour. A burst and an hour's refill stay below that, with room for work in flight. */
const PUBLIC = { burst: 100, perHour: 500 };
/** For a 429 that names no time. */
const REFUSED = { firstSeconds: 5, maxSeconds: 600 };

const now = () => performance.now() / 1000;

export class Allowance {
  #pausedUntil = 0;
  #refusals = 0;
  /** When the allowance will be whole again, if no more is spent. */
  #refilledAt = 0;

  /** A server of the operator's own has no allowance, but may still ask us to wait. */
  constructor(private readonly isPublic: boolean) {}

  /** What is left of the wait that the server asked for. */
  get pauseSeconds(): number {
    return Math.max(0, this.#pausedUntil - now());
  }

  /** Background work starts nothing while this is true. A person's command may overdraw the allowance. */
  get isSpent(): boolean {
    return this.pauseSeconds > 0 || ((this.#refilledAt - now()) * PUBLIC.perHour) / 3600 > PUBLIC.burst - 1;
  }

  spend(): void {
    if (this.isPublic) this.#refilledAt = Math.max(this.#refilledAt, now()) + 3600 / PUBLIC.perHour;
  }

  noteAnswer({ status, headers }: { status: number; headers: Record<string, string> }): void {
    if (status < 400) {
      this.#refusals = 0;
      return;
    }
    let seconds = retryAfterOf(headers);
    // Requests that were refused together count as one refusal.
    if (seconds === undefined && status === 429 && this.pauseSeconds === 0)
      seconds = retryDelay(this.#refusals++, REFUSED);
    if (seconds !== undefined) this.#pausedUntil = Math.max(this.#pausedUntil, now() + seconds);
  }
}
