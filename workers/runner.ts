import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import type { Logger } from "pino";
import { causeOf } from "../src/net/unreachable.js";
import type { Job } from "../src/server/jobs/job.js";

export interface Runner {
  /** Why this job failed when this process last tried it. Undefined if it did not. */
  failureOf(name: Job["name"]): string | undefined;
  /** Starts nothing new, and resolves when the jobs in flight have ended. */
  stop(): Promise<void>;
}

/** Sealing is asked more often, since a client may be waiting for its checkpoint. */
const pollMs = ({ name }: Job) => (name === "seal" ? 100 : 250);
const PAUSE_AFTER_FAILURE_MS = 1000;

/** What both runners share: asking each job what is due, and doing one id without ever throwing. */
export class JobLoop implements Runner {
  readonly #stopping = new AbortController();
  readonly #inFlight = new Set<Promise<void>>();
  readonly #failures = new Map<Job["name"], { why: string; step: "due" | "run" }>();

  constructor(private readonly logger: Logger) {}

  poll(job: Job, dispatch: (ids: string[]) => unknown): void {
    const loop = async () => {
      while (!this.#stopping.signal.aborted) {
        await this.#attempt(job, "due", async () => {
          const ids = await job.due();
          // With nothing left to do, another worker has done what failed here.
          if (ids.length === 0) this.#succeeded(job, "run");
          else await dispatch(ids);
        });
        await this.#pause(pollMs(job));
      }
    };
    void this.#track(loop());
  }

  /** A job that fails is still due, so the next poll is its retry. */
  async run(job: Job, id: string): Promise<void> {
    const { signal } = this.#stopping;
    if (!signal.aborted) await this.#track(this.#attempt(job, "run", () => job.run(id, signal)));
  }

  /** Gives a function that runs ids in this process, except those that it is running already. */
  localDispatcher(job: Job): (ids: string[]) => void {
    const limit = pLimit(job.concurrency);
    const taken = new Set<string>();
    return (ids) => {
      for (const id of ids.filter((each) => !taken.has(each))) {
        taken.add(id);
        void limit(() => this.run(job, id)).finally(() => taken.delete(id));
      }
    };
  }

  failureOf(name: Job["name"]): string | undefined {
    return this.#failures.get(name)?.why;
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await Promise.all(this.#inFlight);
  }

  async #attempt(job: Job, step: "due" | "run", work: () => Promise<void>): Promise<void> {
    try {
      await work();
      this.#succeeded(job, step);
    } catch (error) {
      if (error === this.#stopping.signal.reason) return;
      const why = causeOf(error);
      if (why !== this.failureOf(job.name))
        this.logger.warn({ job: job.name, why }, "job failed, and stays due");
      this.#failures.set(job.name, { why, step });
      await this.#pause(PAUSE_AFTER_FAILURE_MS);
    }
  }

  #succeeded({ name }: Job, step: "due" | "run"): void {
    if (this.#failures.get(name)?.step !== step) return;
    this.#failures.delete(name);
    this.logger.info({ job: name }, "job works again");
  }

  async #pause(ms: number): Promise<void> {
    if (!this.#stopping.signal.aborted) await sleep(ms);
  }

  #track(work: Promise<void>): Promise<void> {
    this.#inFlight.add(work);
    return work.finally(() => this.#inFlight.delete(work));
  }
}

/** Runs the jobs in this process, with no Redis. */
export function runOnTimers(jobs: Job[], logger: Logger): Runner {
  const loop = new JobLoop(logger);
  for (const job of jobs) loop.poll(job, loop.localDispatcher(job));
  return loop;
}
