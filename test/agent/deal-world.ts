// The world in which parties make their deals.
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, inject, vi } from "vitest";
import { forwardTo } from "../../src/sandbox/domains.js";
import { newDatabase } from "../support/servers.js";
import { until } from "../support/waiting.js";
import { NO_SERVERS, startWorld } from "../support/world.js";

const SEAL_MS = 40;

/** For a service that records and measures as records.example. */
export const MEASURING = { RECORDER_DOMAIN: "records.example" };

export const STORES = NO_SERVERS ? ["SQLite"] : ["SQLite", "PostgreSQL"];

/** A party's `store` option, for a new ledger in one of the STORES. By default, PostgreSQL if that is installed. */
export const newStore = async (name = STORES.at(-1)) =>
  name === "PostgreSQL" ? newDatabase(inject("postgresUrl")) : undefined;

/**
 * Its service answers on records.example and seals by itself, but stamps only when a test calls `anchored`.
 * Following each deal to its block would cost more than making it.
 */
export async function startDealWorld(env = {}) {
  const world = await startWorld({ workers: false, env: { REDIS_URL: "", ...env } });
  world.sandbox.keyHost.routes.set("records.example", forwardTo(Number(new URL(world.url).port)));
  let isClosing = false;
  const sealing = (async () => {
    for (; !isClosing; await sleep(SEAL_MS)) await world.work("seal");
  })();
  return {
    ...world,
    anchored: (address) =>
      until(async () => {
        await world.anchorAll();
        const status = await world.statusOf(address);
        return status.bitcoin && status;
      }, `${address} to be anchored`),
    async close() {
      isClosing = true;
      await sealing.finally(() => world.close());
    },
  };
}

/** One for all the tests of a file. It is filled in before the first of them. */
export function dealWorldForFile(env = {}) {
  const world = {};
  beforeAll(async () => void Object.assign(world, await startDealWorld(env)));
  afterAll(() => world.close());
  return world;
}

/**
 * The same, with `Date` stopped at noon for this process, in which the service runs too. The database judges offers
 * by the later of its own clock and its stored cutoff, so `advance` moves that along.
 */
export function worldWithMovableClock() {
  const world = dealWorldForFile();
  const advance = async (seconds) => {
    vi.setSystemTime(Date.now() + seconds * 1000);
    await world.sql`insert into offer_cutoff (cutoff) values (${new Date()}) on conflict (only_row) do update set cutoff = excluded.cutoff`;
  };
  beforeAll(() => {
    vi.useFakeTimers({ toFake: ["Date"], now: (Math.ceil(Date.now() / 86_400_000) + 0.5) * 86_400_000 });
    return advance(0);
  });
  afterAll(() => void vi.useRealTimers());
  return { world, clock: { advance } };
}
