import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import axe from "axe-core";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { V1 } from "../../../src/core/records/agreement/canonical.js";
import { ChirographClient } from "../../../src/index.js";
import { fileMoreRecords } from "../../../src/sandbox/more-records.js";
import { spawnService } from "../../../src/sandbox/service-process.js";
import { launchChromium } from "../../support/browser.js";
import { AUDITOR, example, examplePath, ROOT } from "../../support/examples.js";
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
  let browser;
  let urls;

  beforeAll(async () => {
    [world, browser] = await Promise.all([startWorld(), launchChromium()]);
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
  afterAll(() => Promise.all([world.close(), browser.close()]));

  async function open(url, options = {}) {
    const context = await browser.newContext(options);
    onTestFinished(() => context.close());
    const page = await context.newPage();
    const [requests, errors] = [[], []];
    page.on("request", (request) => requests.push(request.url()));
    page.on("pageerror", (error) => errors.push(error.message));
    page.on(
      "console",
      (message) => message.text().includes("Content Security Policy") && errors.push(message.text()),
    );
    const response = await page.goto(url);
    return { page, response, requests, errors, text: () => page.locator("main").innerText() };
  }

  async function seriousFaults(page) {
    await page.evaluate(axe.source);
    const { violations } = await page.evaluate("axe.run()");
    return violations
      .filter(({ impact }) => ["serious", "critical"].includes(impact))
      .map(({ id, nodes }) => `${id}: ${nodes[0].html}`);
  }

  test.each([
    [
      "home",
      ["Simulated chain", "What it does not do", "press.example and studio.example", "simulated block"],
    ],
    ["records", ["Public records of press.example"]],
    [
      "agreement",
      [
        "press.example and studio.example",
        "480.00",
        "Simulated chain",
        "does not establish",
        "chirograph verify",
      ],
    ],
    ["hostile", ["<script>"]],
    ["pending", ["Not anchored yet", "only our word"]],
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
      expect(await seriousFaults(page)).toEqual([]);
      await page.emulateMedia({ colorScheme: "dark" });
      expect(await seriousFaults(page)).toEqual([]);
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

  describe.each(["served", "as one file, offline"])("the verifier, %s", (how) => {
    async function verifier() {
      const opened =
        how === "served"
          ? await open(urls.verify)
          : await open(pathToFileURL(`${ROOT}dist/verify.html`).href, { offline: true });
      const { page } = opened;
      const result = async () => [
        await page.locator("#result h2").first().innerText(),
        (await page.locator("#result .badge").allInnerTexts()).join(),
      ];
      return { ...opened, result, submit: () => page.click("button.primary").then(result) };
    }

    test("gives each example its verdict, and sends nothing anywhere", async () => {
      const { page, result, requests, errors } = await verifier();
      const tried = (name) => page.getByRole("button", { name, exact: true }).click().then(result);
      expect(await tried("Try a bundle")).toEqual([
        "Bundle verified: all four checks hold, on a simulated chain",
        "passed,passed,passed,passed",
      ]);
      expect(await seriousFaults(page)).toEqual([]);
      expect(await tried("A tampered bundle")).toEqual(["Bundle failed", "failed,failed,not checked,passed"]);
      expect((await tried("An agreement"))[1]).toBe("passed,passed,passed,not checked");
      expect((await tried("A receipt"))[0]).toContain("Receipt valid: redeemed");
      expect(await tried("A tampered receipt")).toEqual([
        "Receipt invalid",
        "passed,failed,not checked,not checked",
      ]);
      expect([requests.length, errors]).toEqual([1, []]);
    });

    test("believes a dropped bundle as far as the fields reach, and clears a result when they change", async () => {
      const { page, result, submit } = await verifier();
      const dataTransfer = await page.evaluateHandle((text) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([text], "b.json"));
        return transfer;
      }, example("agreement/agreement.bundle.json"));
      await page.dispatchEvent("body", "drop", { dataTransfer });
      expect((await result())[1]).toBe("passed,not checked,not checked,not checked");
      await page.fill("#log-key", AUDITOR.logKey);
      expect(await page.locator("#result").innerText()).toBe("");
      await page.fill("#block-height", String(AUDITOR.block.height));
      expect((await submit())[0]).toBe("Nothing was checked");
      await page.fill("#block-hash", "0".repeat(64));
      expect((await submit())[1]).toBe("passed,passed,passed,failed");
    });

    test("checks a file with its .ots", async () => {
      const { page, result, submit } = await verifier();
      const choose = (file) =>
        page
          .setInputFiles(
            "#files",
            [file, "agreement.json.ots"].map((name) => examplePath(`agreement/${name}`)),
          )
          .then(result);
      expect(await choose("agreement.json")).toEqual(["Timestamp not fully checked", "passed,not checked"]);
      await page.fill("#block-height", String(AUDITOR.block.height));
      await page.fill("#block-hash", AUDITOR.block.hash);
      await page.fill("#block-header", JSON.parse(example("agreement/agreement.bundle.json")).bitcoin.header);
      expect(await submit()).toEqual(["Timestamp verified, on a simulated chain", "passed,passed"]);
      expect((await choose("auditor.json"))[0]).toBe("Timestamp failed");
    });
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
