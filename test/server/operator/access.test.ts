// The operator's commands beside a running embedded service.
import { once } from "node:events";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { auditLog } from "../../../src/auditor/log-audit.js";
import { sha256Hex } from "../../../src/core/base/platform.js";
import { withDatabase, withSnapshot } from "../../../src/server/operator/access.js";
import { backUp } from "../../../src/server/operator/backup.js";
import { checkStore } from "../../../src/server/operator/check.js";
import { eraseRecord } from "../../../src/server/operator/erase.js";
import { exportLog } from "../../../src/server/operator/export.js";
import { restore } from "../../../src/server/operator/restore.js";
import { readSettings } from "../../../src/server/settings.js";
import { openOrJoinEmbedded } from "../../../src/server/store/embedded.js";
import { call } from "../../support/http.js";
import { recordMaker } from "../../support/records.js";
import { folderForTest, startWorld, worldForTest } from "../../support/world.js";
import { expectAppendOnly } from "./append-only.js";

let world;
let settings;
const asGuest = (work) => withDatabase(settings, work);

beforeAll(async () => {
  world = await startWorld({ backend: "embedded", workers: false });
  settings = readSettings(world.environment);
});
afterAll(() => world.close());

/** Runs a command that reads a copy of the database, while records are filed and sealed. No copy may be left. */
async function underLoad(command) {
  const make = recordMaker(world.buyer, world.seller);
  const temporary = folderForTest();
  vi.stubEnv("TMPDIR", temporary);
  onTestFinished(vi.unstubAllEnvs);
  let isDone = false;
  const running = command().finally(() => {
    isDone = true;
  });
  async function repeat(step) {
    // The pause leaves this process time for the copy.
    for (; !isDone; await sleep(100)) await step();
  }
  const [result] = await Promise.all([
    running,
    repeat(() => world.file(make())),
    repeat(() => world.work("seal")),
  ]);
  expect(readdirSync(temporary)).toEqual([]);
  vi.unstubAllEnvs();
  return result;
}

const filedSoFar = async () => (await world.sql`select from filings`).length;

test("check sees one moment of a log that is under load", async () => {
  await world.file(await world.agreement());
  const { faults, filings } = await underLoad(() =>
    checkStore((read) => withSnapshot(settings, read), settings.dataDir),
  );
  expect([faults, filings > 0, filings < (await filedSoFar())]).toEqual([[], true, true]);
});

test("so does a backup, and its restored log extends what an auditor saw before it", async () => {
  const [backup, stateFile] = ["backup", "state.json"].map((name) => join(world.folder, name));
  const address = await world.file(await world.agreement());
  await world.anchorAll();
  const bundleAt = async ({ get }) => (await get(`/agreement/${address}.bundle.json`)).json;
  const { size } = await auditLog(world.url, { stateFile });
  const { filings } = await underLoad(() => backUp(settings, backup));
  expect([filings >= size, filings < (await filedSoFar())]).toEqual([true, true]);

  const rehearsal = await worldForTest({
    workers: false,
    async rewire(environment) {
      expect(await restore(readSettings(environment), backup)).toMatchObject({ filings, faults: [] });
    },
  });
  expect((await auditLog(rehearsal.url, { stateFile })).extends).toBe(size);
  expect(await bundleAt(rehearsal)).toEqual(await bundleAt(world));
});

test("a guest erases a record with its pinned file, and an export then leaves both out", async () => {
  const file = "agent card of buyer.example";
  const filePublic = async () => world.file(await world.agreement({ publication: "public" }));
  const [erased, kept] = [await filePublic(), await filePublic()];
  for (const address of [erased, kept])
    await call(`${world.url}/agreement/${address}/pinned/${sha256Hex(file)}`, { method: "PUT", body: file });
  await world.work("seal");
  await eraseRecord(settings, erased, "Order 7");
  expect(await exportLog(settings, join(world.folder, "out"))).toMatchObject({
    log_size: await filedSoFar(),
    records: 1,
    pinned_files: 1,
  });
});

test("the embedded database refuses to change history", () => expectAppendOnly(world));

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
