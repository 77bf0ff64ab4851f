import type { ChirographClient } from "../client/client.js";
import { V1 } from "../core/records/agreement/canonical.js";
import { appendEvent, issueReceipt } from "../core/records/receipt/issue.js";
import { newAgent, sampleAgreement, sampleReceipt } from "./samples.js";
import type { Sandbox } from "./sandbox.js";

/** Files one record of each sort that has a page, and returns their URLs. */
export async function fileMoreRecords(client: ChirographClient, sandbox: Sandbox): Promise<string[]> {
  const [press, studio] = [sandbox.agent("press.example"), sandbox.agent("studio.example")];
  const merchant = sandbox.merchant("kitchens.example");
  const inquired = await issueReceipt(sampleReceipt(merchant), merchant);
  const charged = await appendEvent(inquired, { type: "commitment.charged", actor: "principal" }, merchant);
  const reserved = await appendEvent(
    charged,
    { type: "commitment.reserved", detail: { quote: "Q-118" } },
    merchant,
  );
  const records = [
    await sampleAgreement(press, studio, { publication: "public", schema: V1 }),
    await sampleAgreement(press, studio, { publication: "private" }),
    reserved,
    await appendEvent(reserved, { type: "commitment.redeemed" }, merchant),
  ];
  const filed = await Promise.all(records.map((record) => client.submit(record)));
  for (const { canonical_sha256 } of filed)
    await client.waitForProof(canonical_sha256, { until: "anchored", onStatus: sandbox.mine });

  const unanchored = await client.submit(await sampleAgreement(studio, press, { publication: "public" }));
  await client.waitForProof(unanchored.canonical_sha256);
  const parked = await client.submit(await sampleAgreement(press, newAgent("offline.example")));
  return [...filed, unanchored, parked].map(({ url }) => url);
}
