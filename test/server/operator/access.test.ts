// The operator's commands beside a running embedded service.
import { once } from "node:events";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { withDatabase } from "../../../src/server/operator/access.js";
import { readSettings } from "../../../src/server/settings.js";
import { openOrJoinEmbedded } from "../../../src/server/store/embedded.js";
import { recordMaker } from "../../support/records.js";
import { folderForTest, startWorld } from "../../support/world.js";

let world;
const asGuest = (work) => withDatabase(readSettings(world.environment), work);

beforeAll(async () => {
  world = await startWorld({ backend: "embedded" });
});
afterAll(() => world.close());

test("check and export see one moment of a log that is under load, and leave no copy behind", async () => {
  const make = recordMaker(world.buyer, world.seller);
  await Promise.all(Array.from({ length: 50 }, () => world.file(make())));
  let isDone = false;
  const load = (async () => {
    while (!isDone) await world.file(make());
  })();
  const TMPDIR = folderForTest();
  const check = await world.command(["check", "--json"], { TMPDIR });
  isDone = true;
  await load;
  expect([check.json.faults, check.json.filings >= 50]).toEqual([[], true]);
  expect((await world.command(["export", "out", "--json"], { TMPDIR })).json.log_size).toBeGreaterThanOrEqual(
    50,
  );
  expect(readdirSync(TMPDIR)).toEqual([]);
});

test("a guest's transaction is its own, and is rolled back if the guest dies", async () => {
  const count = async () => (await world.sql`select from sources where name = 'guest'`).length;
  let seenMeanwhile;
  const interrupted = asGuest(({ sql }) =>
    sql.begin(async (transaction) => {
      await transaction`insert into sources values ('guest', 0, 0, 0, true)`;
      seenMeanwhile = count();
      await sql.end({ timeout: 0 });
    }),
  );
  await expect(interrupted).rejects.toThrow();
  expect(await seenMeanwhile).toBe(0);

  await expect(asGuest(({ sql }) => sql`select 1 / ${0}::int`)).rejects.toThrow("division by zero");
  await Promise.all(
    [1, 2].map((n) =>
      asGuest(({ sql }) => sql`insert into sources values (${`guest${n > 1 ? n : ""}`}, 0, 0, 0, true)`),
    ),
  );
  expect(await count()).toBe(1);
  await world.file(await world.agreement());
});

test("a guest leaves the database of an older release alone", async () => {
  const [last] =
    await world.sql`delete from migrations where name = (select max(name) from migrations) returning name`;
  await expect(openOrJoinEmbedded(join(world.environment.DATA_DIR, "database"), 0)).rejects.toThrow(
    "an older release",
  );
  await world.sql`insert into migrations (name) values (${last.name})`;
});

test("a guest needs the secret, which only the folder's owner can read", async () => {
  const accessFile = join(world.environment.DATA_DIR, "database.access");
  expect(statSync(accessFile).mode & 0o777).toBe(0o600);
  const socket = connect(Number.parseInt(readFileSync(accessFile, "utf8"), 10), "127.0.0.1");
  socket.resume().write(Buffer.concat([Buffer.alloc(32), Buffer.from("Q\0\0\0\x0dselect 1\0")]));
  await once(socket, "close").catch(() => {});
  expect(socket.bytesRead).toBe(0);
});
