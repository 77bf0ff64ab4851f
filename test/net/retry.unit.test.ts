import { expect, test } from "vitest";
import { retryAfterOf, retryDelay, retrying } from "../../src/net/retry.js";
import { Unreachable } from "../../src/net/unreachable.js";

test("waits double up to the ceiling, and Retry-After may exceed it", () => {
  expect([0, 1, 3, 4, 5000].map((n) => retryDelay(n, { firstSeconds: 5 }))).toEqual([5, 10, 40, 40, 40]);
  expect([1, 600].map((s) => retryDelay(1, { firstSeconds: 5, retryAfterSeconds: s }))).toEqual([10, 600]);
});

test("Retry-After is read as seconds or as a date, and counts for a day at most", () => {
  const read = (text) => retryAfterOf({ "retry-after": text });
  expect(["120", "0", "999999999", "soon", undefined].map(read)).toEqual([
    120,
    0.1,
    86_400,
    undefined,
    undefined,
  ]);
  expect(read(new Date(Date.now() + 3_600_000).toUTCString())).toBeCloseTo(3600, -2);
});

test("a call is tried again only when the server asks, and only within the caller's patience", async () => {
  const failing =
    (...waits) =>
    async () => {
      if (waits.length === 0) return "done";
      throw new Unreachable("busy", { retryAfterSeconds: waits.shift() });
    };
  const waited = [];
  expect(await retrying(failing(0.01, 0.02), { onRetry: (_, seconds) => waited.push(seconds) })).toBe("done");
  expect(waited).toEqual([0.01, 0.02]);
  await expect(retrying(failing(undefined))).rejects.toMatchObject({ code: "unreachable" });
  await expect(retrying(failing(121))).rejects.toMatchObject({ retryAfterSeconds: 121 });
  expect(await retrying(failing(undefined), { shouldRetry: () => true, firstSeconds: 0.01 })).toBe("done");
});
