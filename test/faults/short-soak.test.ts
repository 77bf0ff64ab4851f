import { expect, test } from "vitest";
import { logKeyOf, signCheckpoint } from "../../src/core/log/checkpoint.js";
import { Frontier, leafHash } from "../../src/core/log/tree.js";
import { generatePrivateKey, signerFromPem } from "../../src/index.js";
import { SHORT_LIVED } from "../support/long-running.js";
import { NO_SERVERS } from "../support/world.js";
import { strayCheckpoints } from "./judge.js";
import { runUnderFaults } from "./run.js";

test.skipIf(NO_SERVERS)("every kind of fault, once, under load", { timeout: 600_000 }, async () => {
  // A round sends some of its records in bulk only if it has thirty.
  const result = await runUnderFaults({
    records: 1100,
    seed: 7,
    nodeFlags: SHORT_LIVED,
  });
  expect(result).toMatchObject({ records: 1100, entries: 1100 });
  expect(Math.min(result.checkpoints, result.webhooks)).toBeGreaterThan(20);
});

test("the judge of that run notices a checkpoint of another history", async () => {
  const signer = signerFromPem(generatePrivateKey());
  const checkpointOf = (entries) => {
    const tree = new Frontier();
    for (const entry of entries) tree.append(leafHash(entry));
    return signCheckpoint(tree, logKeyOf("records.example/log", signer.publicKey), signer);
  };
  const [a, b, c, other] = [1, 2, 3, 4].map((byte) => Buffer.alloc(32, byte));
  const honest = await Promise.all([[a, b, c], [], [a]].map(checkpointOf));
  const forks = await Promise.all(
    [
      [a, other],
      [a, b, c, other],
    ].map(checkpointOf),
  );
  expect(strayCheckpoints([...forks, ...honest], [a, b, c])).toEqual(forks);
});
