// The world in which parties make their deals.

import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, inject, vi } from "vitest";
import { forwardTo } from "../../src/sandbox/domains.js";
import { startParty } from "../support/parties.js";
import { until } from "../support/waiting.js";
import { NO_SERVERS, startWorld } from "../support/world.js";

const SEAL_MS = 20;
const REQUESTS = "http.server.request.start";

/** For a service that records and measures as records.example. */
export const MEASURING = { RECORDER_DOMAIN: "records.example" };

export const STORES = NO_SERVERS ? ["SQLite"] : ["SQLite", "PostgreSQL"];

/** A party's `store` option for one of the STORES, by default the last. Each domain has a ledger of its own there. */
export const storeOf = (name = STORES.at(-1)) => (name === "PostgreSQL" ? inject("postgresUrl") : undefined);

/** Seals for as long as the service has a POST in hand, and once after each. Gives the function that stops this. */
function sealWhileFiling(world, port) {
  const posts = new Set();
  let sealing;
  async function seal() {
    while (posts.size > 0) {
      await sleep(SEAL_MS);
      for (const response of posts) if (response.closed) posts.delete(response);
      await world.work("seal");
    }
    sealing = undefined;
  }
  function onRequest({ request, response, socket }) {
    if (request.method !== "POST" || socket.localPort !== port) return;
    posts.add(response);
    sealing ??= seal();
  }
  subscribe(REQUESTS, onRequest);
  return () => {
    unsubscribe(REQUESTS, onRequest);
    posts.clear();
    return sealing;
  };
}

/**
 * Its service answers on records.example and seals by itself, but stamps only when a test calls `anchored`.
 * Following each deal to its block would cost more than making it.
 */
export async function startDealWorld(env = {}) {
  const world = await startWorld({ workers: false, env: { REDIS_URL: "", ...env } });
  const port = Number(new URL(world.url).port);
  world.sandbox.keyHost.routes.set("records.example", forwardTo(port));
  const stopSealing = sealWhileFiling(world, port);
  return {
    ...world,
    anchored: (address) =>
      until(async () => {
        await world.anchorAll();
        const status = await world.statusOf(address);
        return status.bitcoin && status;
      }, `${address} to be anchored`),
    async close() {
      await stopSealing();
      await world.close();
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
 * One party for many tests of a file, since meeting a new one costs more than a deal. The function gives it with
 * this test's `decide`, and with nothing in `asked`.
 */
export function partyForFile(world) {
  let [party, decide] = [];
  beforeAll(async () => {
    party = await startParty(world, { decide: (proposal) => decide(proposal) });
  });
  afterAll(() => party.close());
  return (decideNow = () => true) => {
    decide = decideNow;
    party.asked.length = 0;
    return party;
  };
}

/**
 * A file's world, with `Date` stopped at noon for this process, in which the service runs too. The database judges offers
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
