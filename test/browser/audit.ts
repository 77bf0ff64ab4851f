// Many files at once, pinned files and witnesses, with bundles from a log of the test's own.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { sha256Hex } from "../../src/core/base/platform.js";
import { verifierKeyOf } from "../../src/core/log/signed-note.js";
import { draftAgreement } from "../../src/core/records/agreement/draft.js";
import { writeDealFile } from "../../src/core/records/bundle.js";
import { appendEvent, issueReceipt, termsDigest } from "../../src/core/records/receipt/issue.js";
import {
  newAgent,
  newMerchant,
  sampleDescription,
  sampleReceipt,
  signedByBoth,
} from "../../src/sandbox/samples.js";
import { newMlDsaSigner } from "../../src/sandbox/witness.js";
import { accessibilityFaults } from "../support/browser.js";
import { newWitness, testDeal, testLog } from "../support/bundles.js";
import { ROOT } from "../support/examples.js";
import { serveFolder } from "../support/file-server.js";
import { recordMaker } from "../support/records.js";
import { newFolder, removeFolder } from "../support/servers.js";
import { file } from "./driver.js";

const [buyer, seller, shop] = [
  newAgent("buyer.example"),
  newAgent("seller.example"),
  newMerchant("shop.example"),
];
const log = testLog([buyer, seller, shop]);
const ALTERED = [2, 7, 11];
/** Chromium lists a dropped folder a hundred entries at a time. */
const OTHER_FILES = ["._1.bundle.json", ...Array.from({ length: 100 }, (_, i) => `notes-${i}.txt`)];
const [CARD, CONDUCT, TERMS] = ['{"name":"Buyer"}', '{"late":0}', "The fee is credited.\n"];
const json = (name, value) => file(name, JSON.stringify(value));
const lineFor = (bundle) => Object.values(log.blockOf(bundle)).join(":");

const scratch = newFolder();
const folder = join(scratch, "evidence");
const paths = Array.from({ length: 12 }, (_, i) => join(folder, i < 9 ? "" : "2026", `${i}.bundle.json`));
let blocks;
let pinning;
let rivals;

beforeAll(async () => {
  const next = recordMaker(buyer, seller);
  const batch = () => log.anchor(...Array.from({ length: 6 }, next));
  const bundles = [...(await batch()), ...(await batch())];
  blocks = [bundles[0], bundles[6]].map(lineFor);
  mkdirSync(join(folder, "2026"), { recursive: true });
  for (const [i, bundle] of bundles.entries()) {
    const record = ALTERED.includes(i) ? bundle.record.replace("48000", "98000") : bundle.record;
    writeFileSync(paths[i], JSON.stringify({ ...bundle, record }));
  }
  for (const name of OTHER_FILES) writeFileSync(join(folder, name), "not a record");

  const description = sampleDescription(buyer, seller);
  description.parties[0].agent_card_sha256 = sha256Hex(CARD);
  description.parties[0].conduct_record.sha256 = sha256Hex(CONDUCT);
  const receipt = sampleReceipt(shop);
  receipt.commitment.terms_digest = termsDigest(Buffer.from(TERMS));
  const append = (text, type) => appendEvent(text, { type: `commitment.${type}` }, shop);
  const reserved = await append(await append(await issueReceipt(receipt, shop), "charged"), "reserved");
  [pinning, ...rivals] = await log.anchor(
    await signedByBoth(draftAgreement(description), buyer, seller),
    await append(reserved, "redeemed"),
    await append(reserved, "released"),
  );
});
afterAll(() => removeFolder(scratch));

export function testAudits(openVerifier, browser) {
  const trusted = () => ({ "log-key": log.logKey, blocks: lineFor(pinning) });

  test("shows a folder of bundles as a table, with the three that were altered in red", async () => {
    const { page, fill, choose, press, verify, resultOf } = await openVerifier();
    await fill({ "log-key": log.logKey });
    // Firefox cannot be told to pick a folder, so there its files are picked.
    const undated = await (browser === "Chromium" ? choose(folder, "#folder") : choose(paths));
    expect(undated.headline).toBe("12 files: 3 failed, 9 not fully checked");
    expect(undated.text).toMatch(
      new RegExp(`Blocks to look up\\s+${blocks.map((line) => line.split(":")[0]).join(", ")}\\s`),
    );

    expect(await verify({ blocks: blocks.join("\n") })).toMatchObject({
      headline: "12 files: 3 failed, 9 verified",
      tone: "failed",
    });
    const red = await page.locator("tr:has(.badge.failed) .file").allInnerTexts();
    expect(red.map((name) => basename(name)).sort()).toEqual(ALTERED.map((i) => `${i}.bundle.json`).sort());
    expect(await page.locator("tr:has(.badge.ok)").first().innerText()).toMatch(
      /buyer\.example.* and seller\.example.*Translate.*EUR 480\.00/s,
    );

    expect((await press(red[0])).headline).toBe("Bundle failed");
    expect((await press("← All files")).headline).toContain("12 files");
    await press(red[1]);
    expect((await resultOf(() => page.evaluate("history.back()"))).headline).toContain("12 files");
    expect(await page.evaluate("document.activeElement.innerText")).toBe(red[1]);
  });

  test("keeps its progress on a phone's screen", async () => {
    const { page, choose } = await openVerifier({ viewport: { width: 340, height: 600 } });
    await page.evaluate(`window.places = []; new MutationObserver(() => {
      const { top, bottom, height } = progress.getBoundingClientRect();
      if (height > 0) places.push(top >= 0 && bottom <= innerHeight + 1);
    }).observe(document.querySelector("#progress"), { childList: true })`);
    await choose(paths.slice(0, 5));
    expect(await page.evaluate("[...new Set(places)]")).toEqual([true]);
  });

  test("shows a deal file's timeline, and tells whether a file is the one delivered", async () => {
    const { page, fill, choose } = await openVerifier();
    const { bundles, state } = await testDeal(log, buyer, seller);
    await state(seller, "delivered", { files: [{ name: "manual.pdf", sha256: sha256Hex("manual") }] });
    await fill({ "log-key": log.logKey, blocks: bundles.map(lineFor).join("\n") });
    const { headline, text } = await choose(file("a.deal.json", writeDealFile(bundles)));
    expect([headline, text]).toEqual([
      "Deal verified, on a simulated chain",
      expect.stringMatching(
        /2\. seller\.example states that it has delivered\. This is one side's word.*may be missing/s,
      ),
    ]);
    expect(await accessibilityFaults(page)).toEqual([]);
    expect((await choose(file("mine.pdf", "manual"), "#file")).text).toContain(
      "mine.pdf is the file that seller",
    );
    expect((await choose(file("other.pdf", "other"), "#file")).tone).toBe("failed");
  });

  // Only Chromium can be told to drag a real folder.
  if (browser === "Chromium")
    test("takes a dropped folder where the browser allows it, and otherwise says what to do", async () => {
      const { page, resultOf } = await openVerifier({ offline: false });
      const session = await page.context().newCDPSession(page);
      const drag = { x: 200, y: 200, data: { items: [], files: [folder], dragOperationsMask: 1 } };
      async function drop() {
        for (const type of ["dragEnter", "dragOver", "drop"])
          await session.send("Input.dispatchDragEvent", { type, ...drag });
      }
      expect((await resultOf(drop)).text).toContain("Use “Choose a folder” instead");
      await page.goto(`${await serveFolder(`${ROOT}dist`)}/verify.html`);
      expect(await resultOf(drop)).toMatchObject({
        headline: "12 files: 3 failed, 9 not fully checked",
        text: expect.stringContaining("101 other files were skipped"),
      });
    });

  test("compares the files with each other, and one bad file stops none", async () => {
    const { page, fill, choose, press } = await openVerifier({ viewport: { width: 340, height: 700 } });
    await fill(trusted());
    const { headline, text } = await choose([
      ...rivals.map((bundle, i) => json(`receipt-${i}.json`, bundle)),
      json("a.json", pinning),
      file("bare.json", pinning.record),
      file("empty.json", ""),
    ]);
    expect(headline).toBe("5 files: 3 failed, 1 passed without a bundle, 1 verified");
    expect(text).toMatch(/contradict each other.*checked through its bundle/s);
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBeLessThanOrEqual(340);
    expect(await accessibilityFaults(page)).toEqual([]);
    expect(await press("receipt-0.json")).toMatchObject({
      tone: "failed",
      text: expect.stringContaining("contradict each other"),
    });
  });

  test("offers the pinned files that a bundle holds, and none that does not match", async () => {
    const { page, fill, choose } = await openVerifier();
    const holding = (content) => json("b.json", { ...pinning, pinned: { [sha256Hex(CARD)]: btoa(content) } });
    await fill(trusted());
    const { tone, text } = await choose(holding(CARD));
    expect([tone, text.match(/^\s*not held$/gm).length]).toEqual(["ok", 3]);
    const link = page.getByRole("link", { name: "Download" });
    const [download] = await Promise.all([page.waitForEvent("download"), link.click()]);
    expect([download.suggestedFilename(), readFileSync(await download.path(), "utf8")]).toEqual([
      sha256Hex(CARD),
      CARD,
    ]);

    expect((await choose(holding("{}"))).checks).toMatch(/^failed/);
    expect(await link.count()).toBe(0);
  });

  test("compares the auditor's own conduct records, cards and terms with the pins", async () => {
    const { fill, choose, press } = await openVerifier();
    await fill(trusted());
    await choose(json("b.json", pinning));
    expect((await choose(file("card.json", CARD), "#card")).text).toContain(
      "card.json is the agent card pinned by buyer.example",
    );
    const wrapper = json("saved.json", { record: { record_canonical: CONDUCT } });
    expect(await choose(wrapper, "#conduct")).toMatchObject({
      tone: "ok",
      text: expect.stringContaining("saved.json wraps the conduct record"),
    });
    expect((await choose(file("other.json", "{}"), "#conduct")).tone).toBe("failed");
    await press("Remove other.json");
    expect((await choose(file("terms.txt", TERMS), "#terms")).text).toContain("terms.txt was unused");
    expect((await choose(json("r.json", rivals[0]))).text).toContain(
      "terms.txt is the terms document pinned by shop.example",
    );
  });

  test("applies the auditor's witness policy, and names who cosigned", async () => {
    const { fill, choose } = await openVerifier();
    const signer = newMlDsaSigner();
    const key = verifierKeyOf("witness", "south.example", signer.publicKey, "ML-DSA-44");
    const witnesses = [newWitness("north"), { name: "south", signer, key }];
    const lines = [
      `log ${log.logKey}`,
      ...witnesses.map(({ name, key }) => `witness ${name} ${key.text}`),
      "group both all north south",
      "quorum both",
    ];
    await fill({ blocks: lineFor(pinning) });
    await choose(json("b.json", await log.witnessed(pinning, witnesses)));
    const { checks, text } = await choose(
      file("witness.policy", `${lines.join("\r\n")}\r\n`),
      "#policy-file",
    );
    expect(checks).toBe("passed,passed,passed,passed");
    expect(text).toMatch(/north\s+1 October 2026, 09:30:00 UTC\s+south\s+1 October/);
    expect((await choose(json("b.json", await log.witnessed(pinning, witnesses.slice(1))))).checks).toMatch(
      /^passed,not checked/,
    );
  });
}
