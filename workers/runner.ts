import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { messageOf } from "../src/core/base/display.js";
import type { Job } from "../src/server/jobs/job.js";

export interface Runner {
  /** Starts nothing new, and resolves when the jobs in flight have ended. */
  stop(): Promise<void>;
}

const SWEEP_MS = 250;
const PAUSE_AFTER_FAILURE_MS = 1000;

/** What both runners share: asking each job what is due, and doing one id without ever throwing. */
export class Sweeper {
  readonly #stopping = new AbortController();
  readonly #inFlight = new Set<Promise<void>>();

  constructor(private readonly logger: Logger) {}

  sweep(job: Job, hand: (ids: string[]) => unknown): void {
    const loop = async () => {
      while (!this.#stopping.signal.aborted) {
        await this.#logFailure(job, async () => hand(await job.due()));
        await this.#pause(SWEEP_MS);
      }
    };
    void this.#track(loop());
  }

  /** A job that fails is still due, so the next sweep is its retry. */
  async run(job: Job, id: string): Promise<void> {
    const { signal } = this.#stopping;
    if (!signal.aborted) await this.#track(this.#logFailure(job, () => job.run(id, signal)));
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await Promise.all(this.#inFlight);
  }

  async #logFailure(job: Job, work: () => Promise<unknown>): Promise<void> {
    try {
      await work();
    } catch (error) {
      this.logger.warn({ job: job.name, why: messageOf(error) }, "job failed, and stays due");
      await this.#pause(PAUSE_AFTER_FAILURE_MS);
    }
  }

  async #pause(ms: number): Promise<void> {
    if (!this.#stopping.signal.aborted) await sleep(ms);
  }

  #track(work: Promise<void>): Promise<void> {
    this.#inFlight.add(work);
    return work.finally(() => this.#inFlight.delete(work));
  }
}
