import { Redis } from "ioredis";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { CallCounter } from "../../../src/server/intake/call-counter.js";
import { NO_SERVERS, startRedis } from "../../support/servers.js";

let server;
let shared;

describe.skipIf(NO_SERVERS)("with Redis", () => {
  beforeAll(async () => {
    server = await startRedis();
    shared = { redis: new Redis(server.url), prefix: "test" };
    await shared.redis.ping();
  });
  afterAll(async () => {
    shared.redis.disconnect();
    await server.close();
  });

  /** Makes twice the limit's worth of calls, seven at a time, of one to three calls each. */
  async function allowedOf(counter, name, limit) {
    let allowed = 0;
    for (let made = 0; made < 2 * limit; made += 13) {
      const counted = await Promise.all(
        [1, 2, 3, 1, 2, 3, 1].map((calls) => counter.count({ name, calls, limit })),
      );
      for (const each of counted) allowed += each.allowed;
    }
    return allowed;
  }

  test.each([5, 999])(
    "a client with a limit of %i gets exactly that many calls, from one process or two",
    async (limit) => {
      expect(await allowedOf(new CallCounter(), "alone", limit)).toBe(limit);
      const [first, second] = await Promise.all(
        [1, 2].map(() => allowedOf(new CallCounter(shared), `shared-${limit}`, limit)),
      );
      expect(first + second).toBe(limit);
    },
  );
});
