import { pathToFileURL } from "node:url";
import { describe, expect, test } from "vitest";
import { accessibilityFaults, browserForSuite, launchChromium } from "../support/browser.js";
import { AUDITOR, example, examplePath, ROOT } from "../support/examples.js";
import { lacks } from "../support/programs.js";

describe.skipIf(lacks("chromium"))("the verifier as one file, offline", () => {
  const open = browserForSuite(launchChromium);

  async function verifier() {
    const opened = await open(pathToFileURL(`${ROOT}dist/verify.html`).href, { offline: true });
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
    expect(await accessibilityFaults(page)).toEqual([]);
    expect(await tried("A tampered bundle")).toEqual(["Bundle failed", "failed,failed,not checked,failed"]);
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
