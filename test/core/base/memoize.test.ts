import { expect, test } from "vitest";
import { memoize } from "../../../src/core/base/memoize.js";

test.each([
  ["results", ["good", "bad", "bad"]],
  ["failures too", ["good", "bad"]],
  ["nothing", ["good", "bad", "good", "bad"]],
])("simultaneous calls share an answer, and then it keeps %s", async (keep, expected) => {
  const asked = [];
  const load = memoize(
    async (name) => {
      asked.push(name);
      if (name === "bad") throw new Error(name);
    },
    { keep },
  );
  for (let round = 0; round < 2; round++)
    await Promise.allSettled(["good", "bad", "good", "bad"].map((name) => load(name)));
  expect(asked).toEqual(expected);
});

test("the least recently used answer goes first", async () => {
  const asked = [];
  const load = memoize(async (name) => asked.push(name), { max: 2 });
  for (const name of "abacab") await load(name);
  expect(asked.join("")).toBe("abcb");
});
