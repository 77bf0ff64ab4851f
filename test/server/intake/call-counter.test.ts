import { Redis } from "ioredis";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { CallCounter } from "../../../src/server/intake/call-counter.js";
import { NO_SERVERS, startRedis } from "../../support/servers.js";
import { stoppedClock } from "../../support/stopped-clock.js";

let server;
let shared;
const clock = stoppedClock();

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

  test.each([5, 999, 3007])(
    "a client with a limit of %i gets exactly that many calls, from one process or two",
    async (limit) => {
      expect(await allowedOf(new CallCounter(), "alone", limit)).toBe(limit);
      const [first, second] = await Promise.all(
        [1, 2].map(() => allowedOf(new CallCounter(shared), `shared-${limit}`, limit)),
      );
      expect(first + second).toBe(limit);
    },
  );

  test("a thousandth of a high limit is counted ahead, and lapses with the minute", async () => {
    const counter = new CallCounter(shared);
    const countedAfter = async (calls) => {
      await counter.count({ name: "platform", calls, limit: 10_000 });
      return Number(await shared.redis.get("test:rate:platform"));
    };
    expect([await countedAfter(1), await countedAfter(10), await countedAfter(1)]).toEqual([11, 11, 22]);
    clock.advance(60_001);
    expect(await countedAfter(1)).toBe(33);
  });
});
