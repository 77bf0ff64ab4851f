import { equal } from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { WRITER_VERSION } from "../src/server/store/database.js";
import { until } from "../test/support/waiting.js";
import { compare } from "./compare.js";
import { drive, type Exchange, eachOf, exchange } from "./load.js";
import { medians } from "./medians.js";
import {
  countFilings,
  type Deployment,
  fileRecords,
  filingOf,
  filingsOf,
  inBothVersions,
  RECORDS,
  type Rig,
  residentMiB,
  runningBoth,
  WARM_UP,
  whole,
} from "./rig.js";

/** Copies of real rows with a counter appended: the right size and shape, but not validly signed. */
async function fill({ query }: Deployment, count: number): Promise<void> {
  // The release that is compared lacks this column.
  await query("alter table unsealed add if not exists writer smallint");
  // The last release's queue has no such column.
  const hasWriter = await query(
    "select from pg_attribute where attrelid = 'unsealed'::regclass and attname = 'writer'",
  );
  const [column, value] = hasWriter.length > 0 ? [", writer", `, ${WRITER_VERSION}`] : ["", ""];
  for (let done = 0; done < count; done += 50_000) {
    await query(
      `with made as (
        select n, note, kind, visibility, party_a, party_b, record || uuid_send(gen_random_uuid()) as record
        from generate_series(1, $1::int) as n join (select * from filings where id <= 100) as sample on sample.id = n % 100 + 1
      ), filed as (
        insert into filings (filed_at, address, identity, kind, visibility, party_a, party_b, note, record)
        select now(), sha256(record), sha256(sha256(record)), kind, visibility, party_a, party_b, note, record from made
        returning id, address, note
      ) insert into unsealed (filing_id, entry${column}) select id, sha256(address || sha256(note))${value} from filed`,
      [Math.min(50_000, count - done)],
    );
  }
  await query("vacuum analyze");
  await query("checkpoint");
}

async function withBacklog(rig: Rig, count: number, command?: string): Promise<Deployment> {
  const deployment = await rig.deployment("postgresql", { command });
  await deployment.running(["serve", "--no-workers"], (url) => fileRecords(url, rig.records, 100));
  await fill(deployment, count - 100);
  return deployment;
}

const sealedSize = async ({ query }: Deployment) =>
  Number((await query("select coalesce(max(index) + 1, 0) as size from log_entries"))[0].size);

const allStamped = (deployment: Deployment) =>
  until(
    async () =>
      (
        await deployment.query(
          "select (select max(size) from proofs where proof is not null) = count(*) as done from filings",
        )
      )[0].done,
    "every filing to be stamped",
  );

async function sealBacklog(deployment: Deployment, count: number): Promise<void> {
  await deployment.running(["worker"], async (_url, pid) => {
    const started = performance.now();
    let peak = 0;
    for (; (await sealedSize(deployment)) < count; await sleep(250)) peak = Math.max(peak, residentMiB(pid));
    const seconds = (performance.now() - started) / 1000;
    console.log(
      `${`sealing a backlog of ${whole(count)}`.padEnd(44)} ${whole(count / seconds).padStart(6)}/s   ${seconds.toFixed(1)} s   at most ${whole(peak)} MiB`,
    );
  });
}

/** Of records drawn at random from all that are stored. */
async function downloadsOf(deployment: Deployment, stored: number) {
  const ids = Array.from({ length: WARM_UP + 2 * RECORDS }, () => 1 + Math.floor(Math.random() * stored));
  const rows = await deployment.query(
    "select address from unnest($1::bigint[]) with ordinality as drawn (id, n) join filings using (id) order by n",
    [ids],
  );
  return rows.map(({ address }) =>
    exchange("GET", `/agreement/${address.toString("hex")}.json.ots`, "", 200, address),
  );
}

export async function scale(rig: Rig): Promise<void> {
  const [few, many] = [10_000, Number(process.env.FILINGS ?? 10_000_000)];
  const [small, large] = [await withBacklog(rig, few), await withBacklog(rig, many)];
  await sealBacklog(large, many);
  await large.query("vacuum analyze");
  await large.query("checkpoint");

  await runningBoth([small, large], async (urls) => {
    await Promise.all([small, large].map(allStamped));
    const inTurns = (what: string, forSmall: Exchange[], forLarge: Exchange[]) =>
      compare(what, [
        { name: `${whole(few)} stored`, url: urls[0], exchanges: forSmall },
        { name: `${whole(many)} stored`, url: urls[1], exchanges: forLarge },
      ]);
    // Downloads come first, while each store has its stated size.
    await inTurns(".ots downloads", await downloadsOf(small, few), await downloadsOf(large, many));
    const filings = filingsOf(rig.records, WARM_UP + RECORDS);
    await inTurns("intake", filings, filings);
  });
  equal(await countFilings(small), few + WARM_UP + RECORDS);
  equal(await countFilings(large), many + WARM_UP + RECORDS);
}

const BACKLOG = 16 * RECORDS;

/** One process takes records while it seals, and only the time for which it seals is counted. */
export const sealing = (rig: Rig): Promise<void> =>
  medians(
    `intake, while ${whole(BACKLOG)} are sealed`,
    inBothVersions((command) => whileSealing(rig, BACKLOG, command)),
  );

async function whileSealing(rig: Rig, backlog: number, command: string) {
  const deployment = await withBacklog(rig, backlog, command);
  const requests = eachOf(filingsOf(rig.records, 3 * RECORDS));
  // The backlog is held aside during the warm-up.
  await deployment.query("create table held as table unsealed");
  await deployment.query("truncate unsealed");
  return deployment.running(["serve"], async (url) => {
    await fileRecords(url, rig.records, WARM_UP);
    await deployment.query("insert into unsealed table held");
    await until(
      async () => (await deployment.query("select from log_entries where index = $1", [WARM_UP])).length > 0,
      "sealing to begin",
    );
    let isSealed = false;
    const watch = async () => {
      while (!isSealed)
        isSealed = await sleep(500).then(async () => (await sealedSize(deployment)) >= backlog);
    };
    const [result] = await Promise.all([drive(url, () => (isSealed ? undefined : requests())), watch()]);
    equal(await countFilings(deployment), backlog + WARM_UP + result.count);
    return { "a second": result.perSecond, "p99, ms": result.p99, seconds: result.count / result.perSecond };
  });
}

export async function storage(rig: Rig): Promise<void> {
  const deployment = await rig.deployment("postgresql");
  await deployment.running(["serve"], async (url) => {
    await fileRecords(url, rig.records, RECORDS);
    await allStamped(deployment);
  });
  await deployment.query("vacuum");
  const [{ total, record, compressed }] = await deployment.query(`
    select (select sum(pg_total_relation_size(oid)) from pg_class where relkind = 'r' and relnamespace = 'public'::regnamespace) / count(*) as total,
      avg(length(record)) as record, avg(pg_column_size(record)) as compressed from filings`);
  console.log(
    `stored bytes a filing, all tables and indexes: ${whole(total)}, for a record of ${whole(record)} (${whole(compressed)} on disk): ${whole(total - record)} more`,
  );
}

export async function memory(rig: Rig): Promise<void> {
  const deployment = await rig.deployment("postgresql");
  await deployment.running(["serve"], async (url, pid) => {
    const samples: number[] = [];
    const sampler = setInterval(() => samples.push(residentMiB(pid)), 5000);
    const end = Date.now() + 600_000;
    const { count } = await drive(url, () =>
      Date.now() < end ? filingOf(rig.records()) : undefined,
    ).finally(() => clearInterval(sampler));
    equal(await countFilings(deployment), count);
    const peaks = Array.from({ length: 10 }, (_, minute) =>
      whole(Math.max(...samples.slice(minute * 12, minute * 12 + 12))),
    );
    console.log(
      `resident MiB, the most in each of ten minutes and ${whole(count)} records: ${peaks.join(" ")}`,
    );
  });
}
