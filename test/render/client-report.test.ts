import { expect, test } from "vitest";
import { readJson } from "../../src/core/base/json.js";
import { V1 } from "../../src/core/records/agreement/canonical.js";
import { Audit, auditEntryOf, unopenedEntry } from "../../src/render/audit.js";
import { clientReport } from "../../src/render/html/client-report.js";
import { newAgent, sampleAgreement } from "../../src/sandbox/samples.js";
import { inputsFrom } from "../../src/verify/inputs.js";
import { verifyFile } from "../../src/verify/verify-file.js";
import { testLog } from "../support/bundles.js";
import { textOf } from "../support/pages.js";

test("a client's report stands alone, puts the worst first, and says what was brought and what was not checked", async () => {
  const parties = [newAgent("buyer.example"), newAgent("seller.example")];
  const log = testLog(parties);
  const terms = { what: '<img src="https://elsewhere.example/x">', amount: "12480.00" };
  const [genuine] = await log.anchor(await sampleAgreement(...parties, { schema: V1, terms }));
  const [undated] = await log.anchor(await sampleAgreement(...parties));
  const altered = { ...genuine, record: genuine.record.replace("12480.00", "92480.00") };
  const stray = { height: 7, hash: "7".repeat(64) };
  const inputs = inputsFrom({
    keys: [],
    files: [],
    logKeys: [log.logKey],
    blocks: [log.blockOf(genuine), stray],
  });
  const audit = new Audit(inputs);
  for (const [name, bundle] of Object.entries({ "<b>genuine": genuine, undated, altered }))
    audit.add(
      auditEntryOf(
        name,
        await verifyFile(readJson(JSON.stringify(bundle)), inputs, {
          hints: { block: "Look it up." },
          isOneOfMany: true,
        }),
      ),
    );
  audit.add(unopenedEntry("gone", "There is no such file."));

  const report = await clientReport(audit.result(), "2027-03-01T12:00:00Z");
  expect(report).not.toMatch(/<(script|img|b|a)[ >]/);
  expect(report).toContain("default-src &#39;none&#39;");
  const text = textOf(report);
  expect(text).toMatch(
    /1 March 2027.*4 files: 1 failed, 1 not checked, 1 not fully checked, 1 verified.*Simulated chain/,
  );
  expect(text).toMatch(
    /failed altered Claims: .*EUR 92,480\.00 claimed.* gone .* undated .*verified <b>genuine .*EUR 12,480\.00 ✓ ✓ ✓ ✓/,
  );
  expect(text).toContain("The time check was not completed for 2 files.");
  expect(text).toContain(`These blocks were not confirmed: ${undated.bitcoin.height}.`);
  expect(text).toContain(`The log key ${log.logKey}`);
  expect(text).toMatch(/Block 7 \S+ was unused.*does not establish that either party performed/);
});
