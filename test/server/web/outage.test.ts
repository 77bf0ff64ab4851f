import { expect, onTestFinished, test } from "vitest";
import { visit } from "../../support/pages.js";
import { startPostgres } from "../../support/servers.js";
import { until } from "../../support/waiting.js";
import { NO_SERVERS, worldForTest } from "../../support/world.js";

test.skipIf(NO_SERVERS)(
  "while the database is down, pages and the API say so and deny no record, and afterwards both work",
  async () => {
    const postgres = await startPostgres();
    onTestFinished(postgres.close);
    const world = await worldForTest({ env: { DATABASE_URL: postgres.url } });
    const { get, post } = world;
    const address = await world.file(await world.agreement({ publication: "public" }));
    const record = `/agreement/${address}`;
    await postgres.crash();

    for (const path of [
      "/",
      "/records",
      "/records?q=buyer.example",
      `/records?q=${address}`,
      record,
      `/agreement/0x${address}`,
    ]) {
      const { status, headers, text } = await visit(world.url + path);
      expect([path, status, headers.get("cache-control"), headers.has("retry-after")]).toEqual([
        path,
        503,
        "no-store",
        true,
      ]);
      expect(text).toMatch(/cannot answer now.*database.*says nothing about any record/);
    }
    expect((await visit(`${world.url}/api`)).status).toBe(200);

    const text = await world.agreement();
    for (const { status, json, headers } of await Promise.all([post(text), get("/readyz"), get(record)]))
      expect([status, json.error, headers.has("retry-after")]).toEqual([503, "unavailable", true]);
    expect((await get("/healthz")).status).toBe(200);
    expect((await get("/metrics")).text).toContain("chirograph_database_up 0");

    await postgres.start();
    await until(
      async () => (await visit(world.url + record)).text.includes("EUR 480.00"),
      "the page to come back",
    );
    await until(async () => (await post(text)).status === 201);
  },
);
