import { setTimeout as sleep } from "node:timers/promises";
import { Queue, Worker } from "bullmq";
import { Redis } from "ioredis";
import type { Logger } from "pino";
import type { Job } from "../src/server/jobs/job.js";
import { RECONNECT } from "./redis.js";
import { type Runner, Sweeper } from "./runner.js";

/** A killed worker's job runs elsewhere within the lock and two checks: ten seconds. BullMQ's defaults take a minute. */
const TAKE_OVER = { lockDuration: 5000, stalledInterval: 2500 };
const REDIS_PATIENCE_MS = 2000;

/** Spreads the jobs over all workers. Redis holds only hints: whatever it loses is still due, and is queued again. */
export function runOnQueues(jobs: Job[], redisUrl: string, prefix: string, logger: Logger): Runner {
  const sweeper = new Sweeper(logger);
  const connection = new Redis(redisUrl, { ...RECONNECT, maxRetriesPerRequest: null });
  // The service's other connection reports an outage once. These would repeat it twice a second.
  const onError = (error: Error) => logger.debug({ why: error.message }, "queue error");
  connection.on("error", onError);
  const patiently = (work: Promise<unknown>) =>
    Promise.race([work, sleep(REDIS_PATIENCE_MS, undefined, { ref: false })]);

  const parts = jobs.flatMap((job) => {
    const queue = new Queue<string>(job.name, {
      connection,
      prefix,
      defaultJobOptions: { removeOnComplete: true, removeOnFail: true },
      streams: { events: { maxLen: 100 } },
    });
    const worker = new Worker<string>(job.name, ({ data }) => sweeper.run(job, data), {
      connection,
      prefix,
      concurrency: job.concurrency,
      runRetryDelay: 1000,
      ...TAKE_OVER,
    });
    sweeper.sweep(job, async (ids) => {
      if (ids.length === 0 || connection.status !== "ready") return;
      // An id that is already queued or running is not added twice.
      await patiently(
        queue.addBulk(ids.map((id) => ({ name: job.name, data: id, opts: { jobId: `due-${id}` } }))),
      );
    });
    return [worker.on("error", onError), queue.on("error", onError)];
  });

  return {
    async stop() {
      const closed = Promise.allSettled(parts.map((part) => part.close()));
      await sweeper.stop();
      await patiently(closed);
      connection.disconnect();
    },
  };
}
