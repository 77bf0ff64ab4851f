import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { PrimaryConnection } from "../../workers/redis.js";
import { startRedisPair } from "../support/servers.js";
import { until } from "../support/waiting.js";
import { forTest, NO_SERVERS } from "../support/world.js";

test.skipIf(NO_SERVERS)("a failover with many commands in flight closes the connection once", async () => {
  const pair = await forTest(startRedisPair());
  const connection = new PrimaryConnection(pair.url, {}).on("error", () => {});
  onTestFinished(() => connection.disconnect());
  await once(connection, "ready");
  const { stream } = connection;
  const listeners = stream.listenerCount("close");

  await pair.failOver();
  await Promise.allSettled(Array.from({ length: 20 }, () => connection.set("key", "value")));
  // More than ten would put Node's warning of a leak among the service's JSON lines.
  expect(stream.listenerCount("close")).toBeLessThanOrEqual(listeners + 1);
  expect(await until(() => connection.set("key", "value"))).toBe("OK");
});
