// One file at a time, with the examples that the project ships.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { accessibilityFaults } from "../support/browser.js";
import { AUDITOR, example, examplePath } from "../support/examples.js";
import { folderForTest } from "../support/world.js";
import { file } from "./driver.js";

const BUNDLE = examplePath("agreement/agreement.bundle.json");
const AGREEMENT = examplePath("agreement/agreement.json");
const PROOF = examplePath("agreement/agreement.json.ots");
const RECORD = JSON.parse(readFileSync(AGREEMENT, "utf8"));
const { height, hash } = AUDITOR.block;
const TRUSTED = { "log-key": AUDITOR.logKey, "block-height": height, "block-hash": hash };
const HEADER = JSON.parse(readFileSync(BUNDLE, "utf8")).bitcoin.header;
const ALL_PASSED = "passed,passed,passed,passed";
const keySetOf = (spell) =>
  JSON.stringify(
    Object.fromEntries(RECORD.parties.map((party) => [party.key_url, spell(party.public_key_ed25519_b64)])),
  );

export function testSingleFiles(openVerifier) {
  test("gives each example its verdict, sends nothing anywhere, and leaves nothing for the user's own file", async () => {
    const { page, press, choose, requests, errors } = await openVerifier({ reloads: true });
    expect(await press("Try a bundle")).toMatchObject({
      headline: "Bundle verified: all four checks hold, on a simulated chain",
      checks: ALL_PASSED,
    });
    expect(await accessibilityFaults(page)).toEqual([]);
    expect((await press("A tampered bundle")).checks).toBe("failed,failed,not checked,failed");
    expect(await press("An agreement")).toMatchObject({
      tone: "unchecked",
      checks: "passed,not checked",
    });
    expect((await press("A tampered receipt")).headline).toBe("Receipt invalid");
    expect((await press("A receipt")).headline).toContain("Receipt valid: redeemed");

    expect((await choose(AGREEMENT)).headline).toBe("Agreement not fully checked");
    await press("Try a bundle");
    expect((await choose(BUNDLE)).checks).toBe("passed,not checked,not checked,not checked");
    expect([requests.filter((url) => !url.startsWith("file:")), errors]).toEqual([[], []]);
  });

  test("names its own fields in hints, and keeps the result readable but not green while one is typed in", async () => {
    const { page, resultOf, fill, verify } = await openVerifier();
    const drop = `(() => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([${JSON.stringify(example("agreement/agreement.bundle.json"))}], "b.json"));
      document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    })()`;
    const { text } = await resultOf(() => page.evaluate(drop));
    expect(text).toContain(`Enter ${height} under “Block height”`);
    expect(text).not.toMatch(/--[a-z]/);
    for (const [, label] of text.matchAll(/under “(.*?)”/g))
      expect(await page.locator("form").innerText()).toContain(label);

    const colourOfPassed = () =>
      page.evaluate(`getComputedStyle(document.querySelector("#result .ok")).color`);
    const green = await colourOfPassed();
    await fill({ "block-height": height });
    expect(await page.locator("#result").innerText()).toBe(text);
    expect([await page.locator("#stale").isVisible(), (await colourOfPassed()) === green]).toEqual([
      true,
      false,
    ]);
    expect((await verify(TRUSTED)).checks).toBe(ALL_PASSED);
    expect([await page.locator("#stale").isVisible(), await colourOfPassed()]).toEqual([false, green]);
    expect((await verify({ "block-hash": "0".repeat(64) })).checks).toBe("passed,passed,passed,failed");
  });

  test("pairs a .ots with its file in either order, names both, and says that no signature was checked", async () => {
    const { choose, press, fill } = await openVerifier();
    await fill({ "block-height": height, "block-hash": hash, "block-header": HEADER });
    expect((await choose(PROOF)).headline).toBe("Timestamp not fully checked");
    const paired = await choose(AGREEMENT);
    expect(paired).toMatchObject({
      headline: "Timestamp verified, on a simulated chain",
      checks: "passed,passed",
    });
    expect(paired.text).toMatch(/agreement\.json\.ots\s+File\s+agreement\.json\s.*No signature was checked/s);

    expect(await choose(file("notes.txt", "other"))).toMatchObject({
      tone: "failed",
      checks: "failed,not checked",
    });
    expect(await choose(file("agreement.json", example("receipts/redeemed.json")))).toMatchObject({
      headline: "Receipt not fully checked",
      text: expect.stringMatching(/not used\s+agreement\.json\.ots/),
    });
    await press("Remove agreement.json.ots");
    await choose(AGREEMENT);
    expect((await choose(PROOF)).tone).toBe("ok");
    expect((await choose(BUNDLE)).headline).toBe("Bundle not fully checked");
  });

  test("checks a file anew when it has changed on disk", async () => {
    const { choose, fill, verify } = await openVerifier();
    const path = join(folderForTest(), "bundle.json");
    await fill(TRUSTED);
    writeFileSync(path, example("agreement/agreement.bundle.json"));
    expect((await choose(path)).tone).toBe("ok");
    writeFileSync(path, example("agreement/tampered.bundle.json"));
    expect((await verify()).tone).not.toBe("ok");
    expect((await choose(path)).headline).toBe("Bundle failed");
  });

  test("shows nothing as signed for a receipt whose signatures were not checked", async () => {
    const { page, choose, verify } = await openVerifier();
    const unchecked = await choose(examplePath("receipts/redeemed.json"));
    expect(unchecked.text).toMatch(/under “Keys”.*only what the file claims/s);
    expect(unchecked.text).not.toContain("What was signed");
    expect([unchecked.tone, await page.locator("#result .done").count()]).toEqual(["unchecked", 0]);
    await verify({ keys: example("receipts/symbolon.json"), "keys-origin": "kitchens.example" });
    expect(await page.locator("#result .done").count()).toBe(4);
  });

  test("says which input is at fault, and never blames the record", async () => {
    const { page, choose, verify } = await openVerifier();
    const otherFiles = [
      [
        file(
          "photo.png",
          "\x89PNG\r\n".split("").map((each) => each.charCodeAt(0)),
        ),
        "It is a picture",
      ],
      [file("empty.json", ""), "It is empty"],
      [file("cut.json", example("agreement/agreement.bundle.json").slice(0, 900)), "cut short"],
      [
        file(
          "keys.json",
          keySetOf((key) => key),
        ),
        "It holds keys",
      ],
    ];
    const mistakes = [
      [{ keys: keySetOf((key) => Buffer.from(key, "base64").toString("hex")) }, "“Keys”: The key for"],
      [{ keys: example("receipts/symbolon.json") }, "Enter it under “Where the keys came from”"],
      [{ "keys-origin": "https://shop.example" }, "is for one key document"],
      [{ "log-key": "nonsense" }, "“Log keys”:"],
      [{ policy: "witness" }, "“Witness policy”: Line 1"],
      [{ "block-height": "7" }, "or neither"],
      [{ blocks: "\n7:abc" }, "“More blocks”: Line 2"],
    ];
    const expectUnchecked = ({ headline, tone, text }, cause, result) => {
      expect([headline.slice(0, 19), tone]).toEqual(["Nothing was checked", result]);
      expect(text).toContain(cause);
    };
    for (const [wrong, cause] of otherFiles) expectUnchecked(await choose(wrong), cause, "failed");
    await page.click("button[type=reset]");
    await choose(BUNDLE);
    for (const [fields, cause] of mistakes) {
      expectUnchecked(await verify(fields), cause, "unchecked");
      await page.fill(`#${Object.keys(fields)[0]}`, "");
    }
  });

  test("takes several blocks, and reports each input that it did not use", async () => {
    const { choose, fill, verify } = await openVerifier();
    const keys = keySetOf((key) => key).replace("buyer.example", "byuer.example");
    await fill({ "log-key": AUDITOR.logKey, keys, "block-header": HEADER });
    await choose(BUNDLE);
    const list = `\ufeff7:${"7".repeat(64)}\r\n\r\n${height}:${hash.toUpperCase()}\r\n`;
    const { checks, text } = await choose(file("blocks.txt", list), "#blocks-file");
    expect(checks).toBe(ALL_PASSED);
    expect(text).toMatch(
      /byuer\.example\S* was unused.*Block 7 \S+ was unused.*header of block \S+ was unused/s,
    );
    expect((await verify({ "block-height": height, "block-hash": "0".repeat(64) })).tone).not.toBe("ok");
  });

  test("loads each party's own key document, although both files have one name", async () => {
    const { page, choose, verify } = await openVerifier();
    await choose(AGREEMENT);
    for (const { domain, public_key_ed25519_b64 } of RECORD.parties) {
      const { text } = await choose(
        file("agreement-key.json", JSON.stringify({ public_key_ed25519_b64 })),
        "#key-files",
      );
      expect(text).toContain("Enter it below the file's name");
      await page.locator("#key-files-chosen input").last().fill(`https://${domain}`);
    }
    expect(await verify()).toMatchObject({ tone: "ok", checks: "passed,passed" });
  });

  test("trusts a log key only up to the block given with it", async () => {
    const { choose, fill, verify } = await openVerifier();
    await fill({ ...TRUSTED, "log-key": `${AUDITOR.logKey}@${height}` });
    expect((await choose(BUNDLE)).checks).toBe(ALL_PASSED);
    expect((await verify({ "log-key": `${AUDITOR.logKey}@${height - 1}` })).checks).toMatch(/^passed,failed/);
    expect((await verify({ "block-height": "", "block-hash": "" })).checks).toMatch(/^passed,not checked/);
  });
}
