import { Redis } from "ioredis";
import type { Logger } from "pino";

export const RECONNECT = { retryStrategy: () => 500 };

/** A connection whose commands fail at once while Redis is away, so that nothing waits on it. */
export function connectRedis(url: string, logger: Logger): Redis {
  const redis = new Redis(url, {
    ...RECONNECT,
    enableOfflineQueue: false,
    maxRetriesPerRequest: 0,
    commandTimeout: 1000,
    // A frozen Redis counts as away, rather than costing each command its time-out.
    socketTimeout: 2000,
    enableAutoPipelining: true,
  });
  let wasUp = true;
  redis.on("error", (error) => {
    if (wasUp) logger.warn({ why: error.message }, "Redis is away");
    wasUp = false;
  });
  redis.on("ready", () => {
    if (!wasUp) logger.info("Redis is back");
    wasUp = true;
  });
  return redis;
}
