import { readFile } from "node:fs/promises";
import { expect, inject, test } from "vitest";
import { idFromStats } from "../../../src/server/custody/folder-id.js";
import { createLogger, LogOutput } from "../../../src/server/logger.js";
import { connectPostgres, isUnavailable } from "../../../src/server/store/database.js";
import { allMigrations, tablesOf } from "../../../src/server/store/migrate.js";
import { machinesForTest } from "../../support/machines.js";
import { freePort, newDatabase, query } from "../../support/servers.js";
import { forTest, NO_SERVERS, worldForTest } from "../../support/world.js";

const errorOf = (work) => work.then(expect.unreachable, (error) => error);

test("only the database's own trouble counts as its being unavailable", async () => {
  const { sql } = await forTest(connectPostgres(`postgres://127.0.0.1:${await freePort()}/log`));
  const refused = await Promise.all([sql`select`, sql.begin(() => {})].map(errorOf));
  expect(refused.map(isUnavailable)).toEqual([true, true]);

  const others = [
    await errorOf(readFile(import.meta.dirname)),
    await errorOf(readFile(`${import.meta.dirname}/absent`)),
    await errorOf((async () => Buffer.alloc(-1))()),
    Object.assign(new Error("aborted"), { code: "ECONNRESET" }),
  ];
  expect(others.map(({ code }) => code)).toEqual(["EISDIR", "ENOENT", "ERR_OUT_OF_RANGE", "ECONNRESET"]);
  expect(others.filter(isUnavailable)).toEqual([]);
});

test.skipIf(NO_SERVERS)("a statement that waits for a lock times out, prepared or not", async () => {
  const url = await newDatabase(inject("postgresUrl"));
  const blocker = await forTest(connectPostgres(url, { timeoutSeconds: 0 }));
  await blocker.sql`create table locked ()`;
  const read = ({ sql }) => sql`select from locked where ${1}::int = 1`;
  const [prepared, fresh, pooled] = await Promise.all(
    [true, true, false].map((isDirect) => forTest(connectPostgres(url, { isDirect, timeoutSeconds: 1 }))),
  );
  await read(prepared);
  const errors = await blocker.sql.begin(async (sql) => {
    await sql`lock table locked`;
    return Promise.all([prepared, fresh, pooled].map(read).map(errorOf));
  });
  expect(errors.map(isUnavailable)).toEqual([true, true, true]);
  expect(await read(prepared)).toHaveLength(0);
});

test("the migrations name every table, so that each is backed up and commits durably", async () => {
  const { sql } = await worldForTest({ workers: false });
  const tables =
    await sql`select tablename from pg_tables where schemaname = 'public' and tablename not in ('migrations', 'custody_mark')`;
  expect((await tablesOf(await allMigrations())).sort()).toEqual(
    tables.map(({ tablename }) => tablename).sort(),
  );
});

test.skipIf(NO_SERVERS)("a user who may not create tables is told the GRANT that mends it", async () => {
  const ownerUrl = await newDatabase(inject("postgresUrl"));
  const user = `Plain_${ownerUrl.slice(-12)}`;
  await query(ownerUrl, `create role "${user}" login`);
  const machine = (await (await machinesForTest()).machine("postgresql")).with({
    DATABASE_URL: ownerUrl.replace("//postgres@", `//${user}@`),
  });
  const { message } = await errorOf(machine.start());
  expect(message).toContain(`GRANT USAGE, CREATE ON SCHEMA public TO "${user}";`);
  await query(ownerUrl, /GRANT.*/.exec(message)[0]);
  await machine.grow();
});

test("a folder's birth time counts only where the file system keeps one", () => {
  const births = [5n, 0n, 9n].map((birthtimeNs) => idFromStats({ ino: 7n, birthtimeNs, ctimeNs: 9n }).birth);
  expect(births).toEqual(["5", "", ""]);
});

test("the log masks the password of a URL in any member", () => {
  const lines = [];
  const output = new LogOutput({ writableLength: 0, write: (line) => lines.push(JSON.parse(line)) });
  createLogger("info", output).warn({ why: "redis://user:hunter2/x@127.0.0.1 failed", size: 3 }, "oops");
  expect(lines).toMatchObject([{ why: "redis://user:***@127.0.0.1 failed", size: 3 }]);
});
