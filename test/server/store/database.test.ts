import { readFile } from "node:fs/promises";
import { expect, test } from "vitest";
import { createLogger, LogOutput } from "../../../src/server/logger.js";
import { connectPostgres, isUnavailable } from "../../../src/server/store/database.js";
import { allMigrations, tablesOf } from "../../../src/server/store/migrate.js";
import { freePort } from "../../support/servers.js";
import { forTest, worldForTest } from "../../support/world.js";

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

test("the migrations name every table, so that each is backed up and commits durably", async () => {
  const { sql } = await worldForTest({ workers: false });
  const tables =
    await sql`select tablename from pg_tables where schemaname = 'public' and tablename <> 'migrations'`;
  expect((await tablesOf(await allMigrations())).sort()).toEqual(
    tables.map(({ tablename }) => tablename).sort(),
  );
});

test("the log masks the password of a URL in any member", () => {
  const lines = [];
  const output = new LogOutput({ writableLength: 0, write: (line) => lines.push(JSON.parse(line)) });
  createLogger("info", output).warn({ why: "redis://user:hunter2/x@127.0.0.1 failed", size: 3 }, "oops");
  expect(lines).toMatchObject([{ why: "redis://user:***@127.0.0.1 failed", size: 3 }]);
});
