import pLimit from "p-limit";
import type { Logger } from "pino";
import type { Job } from "../src/server/jobs/job.js";
import { type Runner, Sweeper } from "./runner.js";

/** Runs the jobs in this process, with no Redis. */
export function runOnTimers(jobs: Job[], logger: Logger): Runner {
  const sweeper = new Sweeper(logger);
  for (const job of jobs) {
    const limit = pLimit(job.concurrency);
    const taken = new Set<string>();
    sweeper.sweep(job, (ids) => {
      for (const id of ids.filter((each) => !taken.has(each))) {
        taken.add(id);
        void limit(() => sweeper.run(job, id)).finally(() => taken.delete(id));
      }
    });
  }
  return sweeper;
}
