// The service's own pages. What they say is tested without a browser, in test/server/web.
import { afterAll, beforeAll, expect, inject, onTestFinished, test } from "vitest";
import { HOSTILE, startSampleSite } from "../server/web/sample-site.js";
import { accessibilityFaults } from "../support/browser.js";
import { AUDITOR, examplePath } from "../support/examples.js";
import { call } from "../support/http.js";
import { query } from "../support/servers.js";
import { until } from "../support/waiting.js";
import { NO_SERVERS } from "../support/world.js";

const PHONE = { viewport: { width: 340, height: 700 } };
const PAGES = [
  "home",
  "records",
  "agreement",
  "hostile",
  "pending",
  "closed",
  "receipt",
  "superseded",
  "parked",
  "unknown",
  "api",
  "verify",
];

/** The API's page has hundreds of rows that differ only in their words. axe would find the same in each. */
const REMOVE_REPEATED_ROWS = `{
  const seen = new Set();
  for (const term of document.querySelectorAll(".route dt, .members dt")) {
    const row = [term, term.nextElementSibling];
    const markup = row.map((cell) => cell.outerHTML).join("").replace(/>[^<]+</g, ">words<");
    if (seen.has(markup)) for (const cell of row) cell.remove();
    seen.add(markup);
  }
}`;

let world;
let urls;
beforeAll(async () => {
  ({ world, urls } = await startSampleSite());
});
afterAll(() => world.close());

/** Until the test ends, PostgreSQL turns the service away. */
async function closeDatabase() {
  const name = new URL(world.environment.DATABASE_URL).pathname.slice(1);
  const run = (statement) => query(inject("postgresUrl"), statement);
  await run(`alter database ${name} allow_connections false`);
  await run(`select pg_terminate_backend(pid, 60000) from pg_stat_activity where datname = '${name}'`);
  onTestFinished(async () => {
    await run(`alter database ${name} allow_connections true`);
    await until(async () => (await call(urls.agreement)).status === 200);
  });
}

export function testSite(open, browser) {
  test("every page fits a phone, has large navigation targets and loads nothing else", async () => {
    const { page, requests, errors } = await open("about:blank", PHONE);
    for (const name of PAGES) {
      await page.goto(urls[name]);
      const measures = await page.evaluate(`({
        overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
        small: [...document.querySelectorAll("header a, button")].filter((each) => Math.min(each.offsetWidth, each.offsetHeight) < 44).length,
      })`);
      expect([name, measures]).toEqual([name, { overflow: 0, small: 0 }]);
    }
    expect([requests.filter((url) => url.startsWith("http")), errors]).toEqual([
      PAGES.map((name) => urls[name]),
      [],
    ]);
  });

  test("a phone shows a listing's dates, and a command with no flag split", async () => {
    const { page, text } = await open(urls.records, PHONE);
    expect(await text()).toMatch(/\d{1,2} [A-Z][a-z]+ \d{4}/);
    await page.goto(urls.agreement);
    const lines = (await page.locator("pre").innerText()).split("\n");
    const linesDrawn = await page.evaluate(`(() => {
      const pre = document.querySelector("pre");
      const { lineHeight, paddingTop } = getComputedStyle(pre);
      return Math.round((pre.clientHeight - 2 * parseFloat(paddingTop)) / parseFloat(lineHeight));
    })()`);
    expect([linesDrawn, lines[2]]).toEqual([lines.length, `  --log-key ${world.logKey} \\`]);
  });

  test("a stranger's text stays text and cannot imitate the price, on its page and in the verifier", async () => {
    const { page, text } = await open(urls.hostile);
    async function expectOnlyText() {
      expect(await page.locator("main script, main img, main b").count()).toBe(0);
      expect(await text()).toContain("https://\\u{202e}elpmaxe.knab");
      expect(await page.locator(".price").allInnerTexts()).toEqual(["EUR 12,480.00"]);
      expect(await page.locator("blockquote").innerText()).toBe(HOSTILE.what);
      const origins = await page
        .locator("dd a[rel]")
        .evaluateAll((anchors) => anchors.map(({ origin }) => origin));
      expect([...new Set(origins)].sort()).toEqual([
        "https://buyer.example",
        "https://ratings.example",
        "https://seller.example",
      ]);
    }
    await expectOnlyText();

    await page.goto(urls.verify);
    await page.fill("#text", (await call(`${urls.hostile}.bundle.json`)).text);
    await page.click("button.primary");
    await page.waitForSelector("#result dl");
    await expectOnlyText();
  });

  test("the look-up works by keyboard", async () => {
    const { page } = await open(urls.home);
    for (let stops = 0; stops < 5; stops++) await page.keyboard.press("Tab");
    await page.keyboard.type(urls.receipt.slice(-64));
    await page.keyboard.press("Enter");
    await page.waitForURL(urls.receipt);
  });

  // Firefox cannot be told to emulate a medium or a colour scheme over WebDriver BiDi.
  if (browser === "Chromium")
    test.each(["home", "superseded", "hostile", "unknown", "api", "verify"])(
      "the %s page passes axe, light and dark, and prints in black",
      async (name) => {
        const { page } = await open(urls[name], PHONE);
        onTestFinished(() => page.emulateMedia({ colorScheme: "light", media: "screen" }));
        await page.evaluate(REMOVE_REPEATED_ROWS);
        expect(await accessibilityFaults(page)).toEqual([]);
        await page.emulateMedia({ colorScheme: "dark" });
        expect(await accessibilityFaults(page, "color-contrast", "link-in-text-block")).toEqual([]);
        await page.emulateMedia({ media: "print" });
        expect(await page.locator("nav").isVisible()).toBe(false);
        expect(await page.evaluate("getComputedStyle(document.body).color")).toBe("rgb(0, 0, 0)");
      },
    );

  test.skipIf(NO_SERVERS)(
    "while the database is down, a look-up keeps its text and leads to a verifier that works",
    async () => {
      await closeDatabase();
      const { page } = await open(`${world.url}/records?q=buyer.example`);
      expect(await page.inputValue("#q")).toBe("buyer.example");
      await page.getByRole("link", { name: "the verifier" }).click();
      await page.waitForSelector("#examples button");
      await page.fill("#log-key", AUDITOR.logKey);
      await page.setInputFiles("#files", examplePath("agreement/agreement.bundle.json"));
      expect(await page.locator("#result").filter({ hasText: "Bundle" }).innerText()).toContain(
        "under the key that you gave",
      );
    },
  );
}
