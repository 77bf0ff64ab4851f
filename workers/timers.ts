import type { Logger } from "pino";
import type { Job } from "../src/server/jobs/job.js";
import { JobLoop, type Runner } from "./runner.js";

/** Runs the jobs in this process, with no Redis. */
export function runOnTimers(jobs: Job[], logger: Logger): Runner {
  const loop = new JobLoop(logger);
  for (const job of jobs) loop.poll(job, loop.localDispatcher(job));
  return loop;
}
