import { decodeProof } from "../../src/core/ots/codec.js";
import { claimsOf } from "../../src/core/ots/timestamp.js";
import { passTime } from "./clock.js";
import { worldForTest } from "./world.js";

/** One sealed record, and jobs that run only when told to. */
export async function sealedRecord(options = {}) {
  const world = await worldForTest({ workers: false, ...options });
  const address = await world.file(await world.agreement());
  await world.work("seal");
  const proof = () => world.get(`/agreement/${address}.json.ots`);
  async function after(seconds, ...jobs) {
    await passTime(world, seconds);
    await world.work(...jobs);
  }
  return {
    ...world,
    ...world.sandbox,
    environment: world.environment,
    address,
    proof,
    status: () => world.statusOf(address),
    kinds: async () =>
      claimsOf(decodeProof((await proof()).bytes).timestamp)
        .map(({ kind }) => kind)
        .sort()
        .join(" "),
    after,
    /** Longer than any wait of the tests' quick settings. */
    step: (...jobs) => after(10, ...jobs),
    failAll(fault) {
      for (const calendar of world.sandbox.calendars) calendar.fault = fault;
    },
  };
}
