// Each message of each step is lost in turn: before the database gets it, and after it has acted on it.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { sha256Hex } from "../../src/core/base/platform.js";
import { recordMaker } from "../support/records.js";
import { NO_SERVERS, worldForTest } from "../support/world.js";
import { cuttingProxy } from "./cutting-proxy.js";

const STEPS = ["file", "retry", "seal", "stamp", "upgrade"];

test.skipIf(NO_SERVERS).each(["before", "after"])(
  "a connection cut %s the commit of any step loses nothing and repeats nothing",
  async (moment) => {
    let proxy;
    const world = await worldForTest({
      workers: false,
      async rewire({ DATABASE_URL }) {
        proxy = await cuttingProxy(DATABASE_URL);
        return { DATABASE_URL: proxy.url };
      },
    });
    onTestFinished(proxy.close);
    const make = recordMaker(world.buyer, world.seller);

    // Round n cuts the nth message of each step that has so many, and then does that step again.
    const stillToCut = new Set(STEPS);
    let rounds = 0;
    while (stillToCut.size > 0) {
      rounds++;
      const [posted, parked] = [make(), make()];
      const answers = [];
      await world.sql`
        insert into parked (address, kind, status, due_at, record)
        values (decode(${sha256Hex(parked)}, 'hex'), 'agreement', 'waiting_for_key', now(), ${Buffer.from(parked)})`;
      for (const step of STEPS) {
        const work = async () =>
          step === "file" ? answers.push((await world.post(posted)).status) : world.work(step);
        if (step === "upgrade") {
          world.sandbox.mine();
          await world.hurry();
        }
        if (stillToCut.has(step)) {
          if (!(await proxy.cutting(rounds, moment, work))) stillToCut.delete(step);
          // The other half of a job that was cut may still be running.
          await sleep(30);
        }
        await work();
      }
      // Otherwise each round would look at all earlier blocks again, and have more messages to cut than the last.
      await world.sql`update branches set next_try_at = null where state = 'anchored'`;
      expect(answers.join()).toMatch(/^(201|201,200|503,201|503,200)$/);
      for (const text of [posted, parked])
        expect((await world.statusOf(sha256Hex(text))).status, `round ${rounds}`).toBe("anchored");
      if (rounds === 1) expect([...stillToCut]).toEqual(STEPS);
    }
    expect(await world.check()).toMatchObject({ filings: 2 * rounds, entries: 2 * rounds, faults: [] });
    expect(await world.sql`select from parked`).toHaveLength(0);
  },
);
