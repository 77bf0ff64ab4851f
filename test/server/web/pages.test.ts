import { readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { V1 } from "../../../src/core/records/agreement/canonical.js";
import { ChirographClient } from "../../../src/index.js";
import { fileMoreRecords } from "../../../src/sandbox/more-records.js";
import { spawnService } from "../../../src/sandbox/service-process.js";
import { accessibilityFaults, browserForSuite, launchChromium } from "../../support/browser.js";
import { ROOT } from "../../support/examples.js";
import { call } from "../../support/http.js";
import { lacks } from "../../support/programs.js";
import { until } from "../../support/waiting.js";
import { folderForTest, startWorld } from "../../support/world.js";

const HOSTILE = {
  what: '</dd><script>document.title="run"</script><img src=x onerror=alert(1)>',
  disclosure_url: "javascript:alert(1)",
  disguised: "https://\u202Eelpmaxe.knab",
  borrowed: "https://bank.example@evil.example/",
  "<b>name</b>": "x".repeat(3000),
  honest: "https://seller.example/terms?a=1&b='2'",
};

describe.skipIf(lacks("chromium"))("in Chromium", () => {
  let world;
  const open = browserForSuite(launchChromium);
  let urls;

  beforeAll(async () => {
    world = await startWorld();
    const hostile = await world.anchored(
      await world.file(await world.agreement({ schema: V1, publication: "public", terms: HOSTILE })),
    );
    const [agreement, closed, superseded, receipt, pending, parked] = await fileMoreRecords(
      new ChirographClient(world.url),
      world.sandbox,
    );
    const own = {
      home: "/",
      records: "/records?q=press.example",
      unknown: `/agreement/${"0".repeat(64)}`,
      api: "/api",
      verify: "/verify",
    };
    urls = {
      ...Object.fromEntries(Object.entries(own).map(([name, path]) => [name, world.url + path])),
      hostile: hostile.url,
      agreement,
      closed,
      superseded,
      receipt,
      pending,
      parked,
    };
  });
  afterAll(() => world.close());

  test.each([
    [
      "home",
      ["Simulated chain", "What it does not do", "press.example and studio.example", "simulated block"],
    ],
    ["records", ["Public records of press.example"]],
    [
      "agreement",
      ["press.example and studio.example", "480.00", "Simulated chain", "not establish", "chirograph verify"],
    ],
    ["hostile", ["<script>"]],
    ["pending", ["Not anchored yet", "only this service's clock"]],
    ["closed", ["A private record", "Simulated chain"]],
    [
      "receipt",
      [
        "commitment.redeemed",
        "not payment finality",
        "not authenticated",
        "Later events may exist",
        "Simulated chain",
      ],
    ],
    ["superseded", ["Superseded"]],
    ["parked", ["Waiting for a key", "key_url_unreachable"]],
    ["unknown", ["Nothing is on file"]],
    ["api", ["POST /agreement", "superseded_by"]],
    ["verify", ["nothing is uploaded"]],
  ])(
    "the %s page says what it should, loads nothing else, fits a phone and passes axe",
    async (name, sayings) => {
      const plain = await open(urls[name], { javaScriptEnabled: false });
      for (const saying of sayings) expect(await plain.text()).toContain(saying);
      expect(plain.response.headers()["content-security-policy"]).toMatch(/^default-src 'none'(?!.*unsafe)/);

      const { page, requests, errors } = await open(urls[name], { viewport: { width: 340, height: 700 } });
      expect([requests, errors, await page.evaluate("document.documentElement.scrollWidth")]).toEqual([
        [urls[name]],
        [],
        340,
      ]);
      expect(await accessibilityFaults(page)).toEqual([]);
      await page.emulateMedia({ colorScheme: "dark" });
      expect(await accessibilityFaults(page)).toEqual([]);
      await page.emulateMedia({ media: "print" });
      expect([
        await page.locator("nav").isVisible(),
        await page.evaluate("getComputedStyle(document.body).color"),
      ]).toEqual([false, "rgb(0, 0, 0)"]);
    },
  );

  test("a stranger's text stays text, on its page and in the verifier", async () => {
    const [own, verifier] = [await open(urls.hostile), await open(urls.verify)];
    await verifier.page.fill("#text", (await call(`${urls.hostile}.bundle.json`)).text);
    await verifier.page.click("button.primary");
    await verifier.page.waitForSelector("#result dl");
    for (const { page, text } of [own, verifier]) {
      expect(await page.locator("main script, main img, main b").count()).toBe(0);
      expect(await text()).toContain("https://\\u{202e}elpmaxe.knab");
      const links = await page
        .locator("dd a")
        .evaluateAll((anchors) => anchors.map((anchor) => anchor.origin));
      expect([...new Set(links)].sort()).toEqual([
        "https://buyer.example",
        "https://ratings.example",
        "https://seller.example",
      ]);
    }
    for (const name of ["closed", "parked"])
      expect(await (await open(urls[name])).page.content()).not.toMatch(/press\.example|Translate/);
  });

  test("look-up works by keyboard, by address and by domain, with no script", async () => {
    const { page, text } = await open(urls.home, { javaScriptEnabled: false });
    for (let stops = 0; stops < 5; stops++) await page.keyboard.press("Tab");
    await page.keyboard.type(` ${urls.receipt.slice(-64).toUpperCase()}`);
    await page.keyboard.press("Enter");
    await page.waitForURL(urls.receipt);
    await page.goto(`${world.url}/records?q=<b>`);
    expect(await text()).toContain("must be a domain name");
  });

  test("the file saved from the site is the one that the build made", async () => {
    const { page } = await open(urls.verify);
    const [download] = await Promise.all([page.waitForEvent("download"), page.click("a[download]")]);
    expect(readFileSync(await download.path(), "utf8")).toBe(readFileSync(`${ROOT}dist/verify.html`, "utf8"));
  });
});

test("demo --keep leaves the service up with its records, until it is interrupted", async () => {
  const demo = spawnService(["demo", "--keep", "--out", folderForTest()], {});
  onTestFinished(() => demo.stop());
  const link = await until(
    () => demo.output.find((line) => line.includes("/receipt/")),
    "the demo's links",
    200,
  );
  expect((await call(link.trim(), { headers: { accept: "text/html" } })).text).toContain(
    "Commitment receipt",
  );
  expect(await demo.stop("SIGINT")).toBe(0);
  await expect(call(link.trim())).rejects.toThrow();
});
