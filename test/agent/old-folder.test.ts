// An evidence folder that release 0.2.0 wrote on 2026-12-31. Its party bought for EUR 100 ("order-1"), was declined at
// EUR 20, had no answer at EUR 30 ("order-3"), and sold for EUR 4.
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { budgetIn } from "../../src/agent/ledger/budget.js";
import { Ledger } from "../../src/agent/ledger/ledger.js";
import { takeInOldFolder } from "../../src/agent/ledger/old-folder.js";
import { generatePrivateKey, keyDocument, signerFromPem } from "../../src/index.js";
import { failureOf, intercept, partyForTest, termsFor } from "../support/parties.js";
import { folderForTest } from "../support/world.js";
import { dealWorldForFile } from "./deal-world.js";

const SAMPLE = "test/released/0.2.0/party";
const domain = "buyer.example";

const world = dealWorldForFile();

function oldFolder() {
  const folder = folderForTest();
  cpSync(`${SAMPLE}/evidence`, folder, { recursive: true });
  return folder;
}

test("its deals are listed, its offers stay open, and a repeated order is the same deal", async () => {
  const signer = await signerFromPem(readFileSync(`${SAMPLE}/buyer.pem`, "utf8"));
  world.sandbox.keyHost.publish(world.buyer.keyUrl, keyDocument(signer.publicKey));
  const buyer = await partyForTest(world, { domain, signer, folder: oldFolder() });
  const seller = await partyForTest(world, { domain: "seller.example" });
  const deals = (await buyer.deals()).sort((a, b) => a.price.amount - b.price.amount);
  expect(
    deals.map(({ price, role, state, opened_by, offers }) => [
      price.amount,
      role,
      state,
      opened_by,
      offers[0].reason,
    ]),
  ).toEqual([
    ["4.00", "payee", "agreed", seller.domain, null],
    ["20.00", "payer", "offered", domain, "Too little."],
    ["30.00", "payer", "offered", domain, null],
    ["100.00", "payer", "agreed", domain, null],
  ]);

  const sent = [];
  intercept(world, seller, (offer) => void sent.push(offer));
  const order = (euros, id) => buyer.propose({ ...buyer.order(seller, termsFor(euros)), id });
  expect([(await order(100, "order-1")).address, sent]).toEqual([deals[3].address, []]);
  const { offer, message } = await failureOf(order(30, "order-3"));
  expect([offer.file_by, message, sent[0]]).toEqual([
    null,
    expect.stringContaining("with no end"),
    deals[2].offers[0].record,
  ]);
  await expect(order(31, "order-3")).rejects.toThrow("both could be filed");

  // Its offers end with the key, and their orders can then be placed again.
  const next = signerFromPem(generatePrivateKey());
  const document = await buyer.rotateKey(next, { compromised: true });
  world.sandbox.keyHost.publish(world.buyer.keyUrl, document);
  const rotated = await buyer.restart({ signer: next });
  expect((await rotated.deals({ state: "lapsed" })).map(({ price }) => price.amount).sort()).toEqual([
    "20.00",
    "30.00",
  ]);
  await failureOf(rotated.propose({ ...rotated.order(seller, termsFor(30)), id: "order-3" }));
  expect(sent.at(-1)).toContain(next.publicKey);
});

test("its totals count once, and only on their own day", async () => {
  const folder = oldFolder();
  const ledger = await Ledger.open(folder, domain);
  onTestFinished(() => ledger.close());
  const euros = async (day) =>
    (await ledger.transaction((books) => budgetIn(books, undefined, day))).currencies.EUR;
  await takeInOldFolder(ledger, folder, domain);
  expect([await euros("2026-12-31"), await euros("2027-01-01")]).toMatchObject([
    { spent_today: "154.00", open: "0.00" },
    undefined,
  ]);

  // A process of that release, still running, reserves an amount.
  const day = join(folder, domain, "totals", "2027-01-01");
  writeFileSync(day, "");
  await expect(takeInOldFolder(ledger, folder, domain)).rejects.toThrow("total is unknown");
  writeFileSync(day, JSON.stringify({ ["0".repeat(64)]: { currency: "EUR", amount: "1.5" } }));
  for (const _ of [1, 2]) await takeInOldFolder(ledger, folder, domain);
  expect([(await euros("2026-12-31")).spent_today, (await euros("2027-01-01")).spent_today]).toEqual([
    "154.00",
    "1.50",
  ]);
});
