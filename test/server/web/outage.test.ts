import { expect, onTestFinished, test } from "vitest";
import { BROWSERS, browserForSuite } from "../../support/browser.js";
import { AUDITOR, examplePath } from "../../support/examples.js";
import { visit } from "../../support/pages.js";
import { startPostgres } from "../../support/servers.js";
import { until } from "../../support/waiting.js";
import { NO_SERVERS, worldForTest } from "../../support/world.js";

const browsers = BROWSERS.map(({ launch }) => browserForSuite(launch));

test.skipIf(NO_SERVERS)(
  "while the database is down, pages say so and deny no record, and the verifier works",
  async () => {
    const postgres = await startPostgres();
    onTestFinished(postgres.close);
    const world = await worldForTest({ workers: false, env: { DATABASE_URL: postgres.url } });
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
    for (const open of browsers) {
      const { page } = await open(`${world.url}/records?q=buyer.example`);
      expect(await page.inputValue("#q")).toBe("buyer.example");
      await page.getByRole("link", { name: "the verifier" }).click();
      await page.waitForSelector("#examples button");
      await page.fill("#log-key", AUDITOR.logKey);
      await page.setInputFiles("#files", examplePath("agreement/agreement.bundle.json"));
      expect(await page.locator("#result").filter({ hasText: "Bundle" }).innerText()).toContain(
        "under the key that you gave",
      );
    }

    await postgres.start();
    await until(
      async () => (await visit(world.url + record)).text.includes("EUR 480.00"),
      "the page to come back",
    );
  },
);
