// What deploy/ and compose.yaml ship, against the real programs.
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { request } from "node:https";
import { join } from "node:path";
import { describe, expect, inject, onTestFinished, test, vi } from "vitest";
import { withSnapshot } from "../../src/server/operator/access.js";
import { backUp } from "../../src/server/operator/backup.js";
import { checkStore } from "../../src/server/operator/check.js";
import { eraseRecord } from "../../src/server/operator/erase.js";
import { readSettings } from "../../src/server/settings.js";
import { run } from "../support/command.js";
import { ROOT } from "../support/examples.js";
import { callsTo, tally } from "../support/http.js";
import { lacks, requireProgram } from "../support/programs.js";
import { recordMaker } from "../support/records.js";
import { freePort, newDatabase, query, startNginx, startPgBouncer } from "../support/servers.js";
import { until } from "../support/waiting.js";
import { forTest, NO_SERVERS, worldForTest } from "../support/world.js";

const shipped = (name) => readFileSync(ROOT + name, "utf8");

test.skipIf(lacks("promtool"))("the alert rules pass their own tests, which name every rule", async () => {
  expect(
    await run(requireProgram("promtool"), ["test", "rules", `${ROOT}deploy/alerts.test.yaml`]),
  ).toMatchObject({
    status: 0,
  });
  for (const name of shipped("deploy/alerts.yaml").match(/(?<=alert: )\w+/g))
    expect(shipped("deploy/alerts.test.yaml")).toContain(`"${name}"`);
});

test("with METRICS_PORT, the metrics are on that port alone", async () => {
  const world = await worldForTest({ workers: false, env: { METRICS_PORT: "0" } });
  await world.file(await world.agreement());
  const internal = callsTo(world.metricsUrl);
  expect((await internal.get("/metrics")).text).toContain('outcome="filed"} 1');
  const answers = [await world.get("/metrics"), await world.get("/readyz"), await internal.post("{}")];
  expect(answers.map(({ status }) => status)).toEqual([404, 200, 404]);
});

test.skipIf(lacks("nginx", "openssl"))(
  "behind deploy/nginx.conf a client cannot evade the rate limit",
  async () => {
    const world = await worldForTest({ workers: false, env: { TRUST_PROXY: "1", RATE_LIMIT: "3" } });
    const [port, key, certificate] = [
      await freePort(),
      join(world.folder, "key"),
      join(world.folder, "certificate"),
    ];
    await run(requireProgram("openssl"), [
      ..."req -x509 -newkey ed25519 -nodes -subj /CN=records.example".split(" "),
      ...["-keyout", key, "-out", certificate],
    ]);
    const site = shipped("deploy/nginx.conf")
      .replace("127.0.0.1:8080", new URL(world.url).host)
      .replace("listen 443", `listen 127.0.0.1:${port}`)
      .replace(/\S+fullchain\.pem/, certificate)
      .replace(/\S+privkey\.pem/, key);
    await forTest(startNginx(site, port));

    const tls = { host: "127.0.0.1", port, servername: "records.example", ca: readFileSync(certificate) };
    const send = (options, body) =>
      new Promise((resolve, reject) =>
        request({ ...tls, method: body ? "POST" : "GET", path: "/agreement", ...options }, (answer) =>
          resolve(answer.resume().statusCode),
        )
          .on("error", reject)
          .end(body),
      );
    const statuses = [];
    for (let i = 1; i <= 5; i++)
      statuses.push(await send({ headers: { "x-forwarded-for": `192.0.2.${i}` } }, await world.agreement()));
    expect(statuses).toEqual([201, 201, 201, 429, 429]);

    const another = { localAddress: "127.0.0.2" };
    expect(await send(another, await world.agreement())).toBe(201);
    // More than nginx takes by default.
    expect(
      await send(
        { ...another, path: "/agreements", headers: { "content-type": "application/x-ndjson" } },
        `{}${" ".repeat(2 ** 21)}`,
      ),
    ).not.toBe(413);
    for (const path of ["/metrics", "/%6detrics", "//metrics"]) expect(await send({ path })).toBe(404);
  },
);

describe.skipIf(NO_SERVERS || lacks("pgbouncer"))("behind PgBouncer in transaction mode", () => {
  test("everything works, and every write is durable though the database's defaults are not", async () => {
    const direct = await newDatabase(inject("postgresUrl"));
    for (const setting of ["synchronous_commit = off", "default_transaction_isolation = 'repeatable read'"])
      await query(direct, `alter database ${new URL(direct).pathname.slice(1)} set ${setting}`);
    const pooler = await forTest(startPgBouncer(direct));
    const world = await worldForTest({ workers: false, env: { DATABASE_URL: pooler.url } });

    // A deferred trigger sees the setting with which its transaction commits.
    const tables = await query(
      direct,
      "select tablename from pg_tables where schemaname = 'public' and tablename <> 'migrations'",
    );
    await query(
      direct,
      `create table commits (name text, setting text);
      create function record_commit() returns trigger language plpgsql as $$ begin
        insert into commits values (tg_table_name, current_setting('synchronous_commit')); return null; end $$;
      ${tables.map(({ tablename }) => `create constraint trigger record_commit after insert or update or delete on ${tablename} initially deferred for each row execute function record_commit();`).join("")}`,
    );

    const make = recordMaker(world.buyer, world.seller);
    const addresses = await Promise.all(Array.from({ length: 40 }, () => world.file(make())));
    await world.anchorAll();
    await world.work("retry", "deliver");
    expect((await world.statusOf(addresses.at(-1))).status).toBe("anchored");
    const answers = await Promise.all(
      addresses.flatMap((address) => [
        world.get(`/agreement/${address}`),
        world.get(`/agreement/${address}.json`),
      ]),
    );
    expect(tally(answers.map(({ status }) => status))).toEqual({ 200: 80 });
    const settings = readSettings(world.environment);
    await eraseRecord(settings, addresses[0], "Order 1");
    expect((await backUp(settings, join(world.folder, "backup"))).filings).toBe(40);
    expect((await checkStore((read) => withSnapshot(settings, read), settings.dataDir)).faults).toEqual([]);

    const commits = await query(direct, "select distinct name, setting from commits");
    expect(commits.map(({ name }) => name)).toEqual(
      expect.arrayContaining(["filings", "checkpoints", "erasures"]),
    );
    expect(commits.filter(({ setting }) => setting !== "on")).toEqual([]);
  });
});

test.skipIf(NO_SERVERS)(
  "compose.yaml's settings work with any password, and none is ever printed",
  async () => {
    const password = "hunter2/with?odd#@:%41 characters";
    const server = inject("postgresUrl");
    await query(server, `create role chirograph login password '${password}'`);
    await query(server, "create database chirograph owner chirograph");
    // Other tests share the server, so only this user is asked for a password.
    const [{ hba_file: rules }] = await query(server, "show hba_file");
    writeFileSync(`${rules}.new`, `host all chirograph all scram-sha-256\n${readFileSync(rules)}`);
    renameSync(`${rules}.new`, rules);
    await query(server, "select pg_reload_conf()");
    const { host } = new URL(server);
    await until(() =>
      query(`postgres://chirograph@${host}/chirograph`, "select").then(
        () => false,
        () => true,
      ),
    );

    const setting = (name) =>
      new RegExp(`^ +${name}: (.*)`, "m")
        .exec(shipped("compose.yaml"))[1]
        .replace(/\$\{POSTGRES_PASSWORD.*?\}/, password)
        .replace("@postgres/", `@${host}/`);
    vi.stubEnv("PGPASSWORD", setting("PGPASSWORD"));
    onTestFinished(vi.unstubAllEnvs);
    const world = await worldForTest({ workers: false, env: { DATABASE_URL: setting("DATABASE_URL") } });
    await world.file(await world.agreement());

    const unescaped = ["/", "?", "#"].flatMap((mark) => [
      { DATABASE_URL: `postgres://${host}${mark}hunter2@${host}/chirograph` },
      { REDIS_URL: `redis://${host}${mark}hunter2@${host}` },
    ]);
    for (const env of unescaped)
      expect(() => readSettings({ ...world.environment, ...env })).toThrow(/^(?!.*hunter2).*%2F/s);
    for (const [env, why] of [
      [
        { DATABASE_URL: `postgres://chirograph:hunter2@${host}/chirograph` },
        "password authentication failed",
      ],
      [unescaped[0], "%2F"],
    ]) {
      const { status, stdout, stderr } = await world.command(["check", "--json"], env);
      expect([status, stderr.includes(why), (stdout + stderr).includes("hunter2")], stderr).toEqual([
        2,
        true,
        false,
      ]);
    }
  },
);
