import { setTimeout as sleep } from "node:timers/promises";
import { Queue, Worker } from "bullmq";
import type { Logger } from "pino";
import type { Job } from "../src/server/jobs/job.js";
import { PrimaryConnection } from "./redis.js";
import { JobLoop, type Runner } from "./runner.js";

/** A killed worker's job runs elsewhere within the lock and two checks: ten seconds. BullMQ's defaults take a minute. */
const TAKE_OVER = { lockDuration: 5000, stalledInterval: 2500 };
const REDIS_TIMEOUT_MS = 2000;

/** Whether `work` succeeded before Redis's time was up. */
async function succeedsInTime(work: Promise<unknown>): Promise<boolean> {
  const timer = new AbortController();
  const late = sleep(REDIS_TIMEOUT_MS, false, { signal: timer.signal });
  return Promise.race([work.then(() => true), late])
    .catch(() => false)
    .finally(() => timer.abort());
}

/**
 * Spreads the jobs over all workers. The database says what is due and Redis only shares it out, so whatever
 * Redis loses is queued again, and whatever it cannot take is done in this process.
 */
export function runOnQueues(jobs: Job[], redisUrl: string, prefix: string, logger: Logger): Runner {
  const loop = new JobLoop(logger);
  const connection = new PrimaryConnection(redisUrl, { maxRetriesPerRequest: null });
  // The health check reports an outage once. These would repeat it twice a second.
  const onError = (error: Error) => logger.debug({ why: error.message }, "queue error");

  const parts = jobs.flatMap((job) => {
    const queue = new Queue<string>(job.name, {
      connection,
      prefix,
      defaultJobOptions: { removeOnComplete: true, removeOnFail: true },
      streams: { events: { maxLen: 100 } },
    });
    const worker = new Worker<string>(job.name, ({ data }) => loop.run(job, data), {
      connection,
      prefix,
      concurrency: job.concurrency,
      runRetryDelay: 1000,
      ...TAKE_OVER,
    });
    const runHere = loop.localDispatcher(job);
    loop.poll(job, async (ids) => {
      // An id that is already queued or running is not added twice. BullMQ allows no colon in one.
      const entries = ids.map((id) => ({
        name: job.name,
        data: id,
        opts: { jobId: `due-${encodeURIComponent(id)}` },
      }));
      if (connection.status !== "ready" || !(await succeedsInTime(queue.addBulk(entries)))) runHere(ids);
    });
    return [worker.on("error", onError), queue.on("error", onError)];
  });

  return {
    failureOf: (name) => loop.failureOf(name),
    async stop() {
      const closed = Promise.allSettled(parts.map((part) => part.close()));
      await loop.stop();
      await succeedsInTime(closed);
      connection.disconnect();
    },
  };
}
