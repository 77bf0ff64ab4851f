// npm run conformance -- FOLDER [WORD], where WORD picks the suites that have it in their titles.
import { deepStrictEqual } from "node:assert/strict";
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { bundleForBrowser } from "../../scripts/bundles.js";
import { launchChromium } from "../support/browser.js";
import { ROOT } from "../support/examples.js";
import { findProgram, howToInstall, lacks } from "../support/programs.js";
import { auditorsFileCases, realConductCases } from "./auditor-cases.js";
import { calendarCases } from "./calendar-cases.js";
import { runFormatCases } from "./cases.js";
import { merkleCases, otsCases } from "./proof-cases.js";
import { paymentCases, walkCases } from "./reader-cases.js";
import { referenceData } from "./reference-data.js";
import { realProofsVerify, realRecordIsAnchored } from "./service-cases.js";
import { cosignedCheckpointCases, realWitnessCases } from "./witness-cases.js";

const folder = resolve(process.env.INIT_CWD ?? ".", process.argv[2] ?? "");
if (!existsSync(join(folder, "vectors"))) {
  console.error("Usage: npm run conformance -- FOLDER, the folder of reference data that holds vectors/");
  process.exit(2);
}
const data = referenceData(folder);
const { agreements, receipts } = data;
const total = { passed: 0, failed: 0 };

async function suite(title, makeCases, ...needs) {
  if (!title.includes(process.argv[3] ?? "")) return;
  if (lacks(...needs))
    return console.log(`${title}: skipped. ${howToInstall(needs.find((name) => !findProgram(name)))}`);
  const cases = await makeCases();
  let agreed = 0;
  for (const [name, check] of cases) {
    try {
      await check();
      agreed++;
    } catch (error) {
      console.log(`FAILED ${name}: ${error.message}`);
    }
  }
  await cases.close?.();
  console.log(`${title}: ${agreed} of ${cases.length}`);
  total.passed += agreed;
  total.failed += cases.length - agreed;
}

const asCases = (results) => results.map(({ name, faults }) => [name, () => deepStrictEqual(faults, [])]);

async function inChromium() {
  const script = await bundleForBrowser(join(ROOT, "test/conformance/cases.ts"), {
    format: "iife",
    globalName: "conformance",
  });
  const browser = await launchChromium();
  try {
    const page = await browser.newPage();
    // WebCrypto needs a secure context, and a file is one.
    await page.goto(pathToFileURL(join(ROOT, "examples/agreement/auditor.json")).href);
    await page.addScriptTag({ content: script });
    const given = JSON.stringify(JSON.stringify({ agreements, receipts }));
    const results = JSON.parse(
      await page.evaluate(`conformance.runFormatCases(JSON.parse(${given})).then(JSON.stringify)`),
    );
    const inNode = await runFormatCases({ agreements, receipts });
    return inNode.map((expected, i) => [expected.name, () => deepStrictEqual(results[i], expected)]);
  } finally {
    await browser.close();
  }
}

await suite("agreements", async () => asCases(await runFormatCases({ agreements, receipts: [] })));
for (const zone of ["Pacific/Kiritimati", "America/St_Johns"]) {
  process.env.TZ = zone;
  await suite(`receipts, TZ=${zone}`, async () =>
    asCases(await runFormatCases({ agreements: [], receipts })));
}
await suite("the same outcomes in Chromium", inChromium, "chromium");
await suite("a real calendar's and node's answers", () => calendarCases(data));
await suite("Merkle proofs", () => merkleCases(data));
await suite(".ots files and headers", () => [
  ...otsCases(data),
  ["ots verify against block 358391", () => realProofsVerify(data)],
]);
await suite("a real record, anchored on the embedded database", () => [
  ["embedded", () => realRecordIsAnchored(data, "embedded")],
]);
await suite(
  "a real record, anchored on PostgreSQL with Redis",
  () => [["postgresql", () => realRecordIsAnchored(data, "postgresql")]],
  "initdb",
  "redis-server",
);
await suite("real conduct records", () => realConductCases(data));
await suite("real walks, as they are read", () => walkCases(data));
await suite("real payment artefacts, as they are read", () => paymentCases(data));
await suite("an auditor's own files", () => auditorsFileCases(data));
await suite("real cosigned checkpoints", () => cosignedCheckpointCases(data));
await suite("a real witness, litewitness", () => realWitnessCases(data));

console.log(`${total.passed} passed, ${total.failed} failed`);
process.exitCode = total.failed > 0 || total.passed === 0 ? 1 : 0;
