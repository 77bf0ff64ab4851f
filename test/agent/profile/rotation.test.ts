// Replacing a party's key.
import { copyFileSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { randomHex } from "../../../src/core/base/encoding.js";
import { generatePrivateKey, signerFromPem } from "../../../src/core/base/private-key.js";
import { verify } from "../../../src/verify/verify.js";
import { desk } from "../../cli/desk.js";
import { bundlesIn, partyForTest, termsFor } from "../../support/parties.js";
import { skipSeconds } from "../../support/stopped-clock.js";
import { until } from "../../support/waiting.js";
import { dealWorldForFile, MEASURING, storeOf } from "../deal-world.js";
import { trustSandboxOf } from "../party-desk.js";

const world = dealWorldForFile(MEASURING);
trustSandboxOf(world);

const newKey = () => signerFromPem(generatePrivateKey());
const keyUrlOf = ({ domain }) => `https://${domain}/.well-known/agreement-key.json`;
const servedBy = async (party) => (await party.fetch(new Request(keyUrlOf(party)))).json();
/** The recorder takes a key that it fetched in the last second. old-folder.test.ts shows that a party waits that out. */
const letRecorderForgetKeys = () => skipSeconds(2);
const limits = {
  counterparties: "any",
  roles: ["payer"],
  currencies: { EUR: { each: "500", per_day: "5000" } },
};

/** The verdict on a saved bundle against the keys that the two parties serve now. */
async function verdictOn(file, parties) {
  const bundle = readFileSync(file, "utf8");
  const { height } = JSON.parse(bundle).bitcoin;
  const keys = Object.fromEntries(
    await Promise.all(parties.map(async (party) => [keyUrlOf(party), await servedBy(party)])),
  );
  const block = { height, hash: world.sandbox.chain.headers.get(height).hash };
  return verify(bundle, { keys, block, logKey: world.logKey });
}

test("a party loses its folder, rotates its key, and gets every deal back", async () => {
  const [first, seller] = [await partyForTest(world, { limits }), await partyForTest(world)];
  const deals = await Promise.all([
    first.propose({ ...first.order(seller), publication: "private" }),
    first.propose(first.order(seller, termsFor(20))),
  ]);
  await first.state(deals[0].address, { type: "note", text: "Thanks." });
  const bundles = bundlesIn(first.folder);
  await first.close();
  rmSync(first.folder, { recursive: true });

  // The ledger that rotates is in PostgreSQL, where that is installed. The other tests rotate on SQLite.
  const store = storeOf();
  const [emptied, next, waits] = [await first.restart({ store }), newKey(), []];
  const rotation = emptied.rotateKey(next, { onWait: (what) => waits.push(what) });
  await until(() => waits.length > 0);
  await world.anchored(deals[0].address);
  const document = await rotation;
  expect(waits[0]).toBe("Waiting for 3 filings to be anchored in a block.");
  expect(document).toMatchObject({
    public_key_ed25519_b64: next.publicKey,
    succession: [{ reason: "rotation" }],
  });
  expect([await servedBy(emptied), await emptied.rotateKey(next)]).toEqual([document, document]);
  await expect(emptied.propose(emptied.order(seller))).rejects.toThrow(/another key|replaced/);
  await expect(emptied.rotateKey(newKey())).rejects.toThrow("already been replaced");

  letRecorderForgetKeys();
  const rotated = await emptied.restart({ signer: next });
  for (const { file } of deals) expect((await verdictOn(file, [rotated, seller])).result).toBe("ok");
  const later = await rotated.propose(rotated.order(seller, termsFor(100)));
  expect(seller.asked.at(-1).conduct.walk).toMatchObject({ same_key: true });
  expect((await rotated.budget()).currencies.EUR.spent_today).toBe("600.00");
  await expect(rotated.rotateKey(first.signer)).rejects.toThrow("has retired");

  // A second loss, after the rotation.
  const folder = join(world.folder, randomHex(4));
  const rebuilt = await rotated.restart({
    folder,
    store: undefined,
    succession: document.succession,
  });
  expect(await rebuilt.sync()).toMatchObject({ filings: 4, unknown_filings: [] });
  expect(bundlesIn(folder).toSorted()).toEqual([...bundles, `${later.address}.bundle.json`].toSorted());
  expect((await rebuilt.budget()).currencies.EUR.spent_today).toBe("600.00");
});

test("a planned change waits for an open offer, and changes nothing if it is given up", async () => {
  const [buyer, seller] = [await partyForTest(world), await partyForTest(world, { decide: () => "No." })];
  const { offer } = await buyer.propose(buyer.order(seller)).catch((error) => error);
  const [waits, giveUp] = [[], new AbortController()];
  const rotation = buyer.rotateKey(newKey(), { signal: giveUp.signal, onWait: (what) => waits.push(what) });
  await until(() => waits.length > 0);
  giveUp.abort();
  await expect(rotation).rejects.toThrow();
  expect(waits).toEqual([`Waiting for 1 open offer to end, at ${offer.file_by} at the latest.`]);
  expect(await servedBy(buyer)).toEqual({ public_key_ed25519_b64: buyer.signer.publicKey });
  await expect(buyer.propose(buyer.order(seller))).rejects.toThrow("declined");
});

test("no handover is made from a key that is not the party's", async () => {
  const party = await partyForTest(world);
  const mistaken = await party.restart({ signer: newKey() });
  world.sandbox.keyHost.publish(keyUrlOf(party), { public_key_ed25519_b64: party.signer.publicKey });
  await expect(mistaken.rotateKey(newKey(), { compromised: true })).rejects.toThrow(
    "not the old key that you gave",
  );
});

test.each([
  ["stolen", false, ["old", "new"], 1],
  ["lost", true, ["new"], 0],
])("a %s key is replaced at once", async (_, lost, signers, recovered) => {
  const [buyer, seller] = [await partyForTest(world), await partyForTest(world)];
  await buyer.propose({ ...buyer.order(seller), publication: "private" });
  const next = newKey();
  const { succession } = await buyer.rotateKey(next, { compromised: true, lost });
  expect(succession).toMatchObject([
    {
      reason: "compromise",
      effective_block: world.sandbox.chain.tip + 1,
      signatures: signers.map((by) => ({ by })),
    },
  ]);
  // The process that holds the old key goes on serving, and signs nothing.
  await expect(seller.propose(seller.order(buyer))).rejects.toThrow();
  expect(bundlesIn(buyer.folder)).toHaveLength(1);

  letRecorderForgetKeys();
  const rebuilt = await buyer.restart({ signer: next, succession, folder: join(world.folder, randomHex(4)) });
  await rebuilt.sync();
  expect(bundlesIn(rebuilt.folder)).toHaveLength(recovered);
  await expect(buyer.restart({ succession })).rejects.toThrow("does not end at the served key");
});

test("after a lost key, the ledger's own filings are no theft, and its open offer is made again", async () => {
  const buyer = await partyForTest(world, { limits });
  const seller = await partyForTest(world);
  const order = { ...buyer.order(seller, termsFor(20)), id: "open" };
  await buyer.sign(await buyer.draft(order));
  await buyer.propose(buyer.order(seller));
  const next = newKey();
  await buyer.rotateKey(next, { compromised: true, lost: true });

  letRecorderForgetKeys();
  const rotated = await buyer.restart({ signer: next });
  expect((await rotated.sync()).unknown_filings).toEqual([]);
  expect((await rotated.propose(order)).record).toContain(next.publicKey);
  expect((await rotated.budget()).currencies.EUR).toMatchObject({ spent_today: "500.00", open: "0.00" });
});

test("the commands save a walk, rotate twice, and verify an earlier agreement online", async () => {
  const { cwd, run } = desk({ ...world.sandbox.environment, CHIROGRAPH_URL: world.url });
  writeFileSync(join(cwd, "a.pem"), generatePrivateKey());
  const signer = signerFromPem(readFileSync(join(cwd, "a.pem")));
  const [buyer, seller] = [await partyForTest(world, { signer }), await partyForTest(world)];
  const { address, file } = await buyer.propose(buyer.order(seller));
  await world.anchored(address);
  const rotate = (flags) =>
    run(`key rotate --domain ${buyer.domain} --recorder records.example --json ${flags}`);

  const saved = await run(`conduct get ${buyer.domain} --out walk.json --json`);
  const conduct = { record: readFileSync(join(cwd, "walk.json")), url: saved.json.url };
  const given = await buyer.restart({ conduct });
  expect([saved.status, (await seller.conductOf(buyer.domain)).walk.signed_by_measurer]).toEqual([0, true]);

  writeFileSync(
    join(cwd, "pay.json"),
    '{"paid_by":"buyer","referral_fee":true,"listing_fee":true,"success_fee_pct":2.5}',
  );
  const declared = "--compensation pay.json --witness-intake https://walks.example/witness";
  const planned = await rotate(`--out ${buyer.folder} --key a.pem --new-key b.pem ${declared}`);
  expect([planned.status, statSync(join(cwd, "b.pem")).mode & 0o777], planned.stderr).toEqual([0, 0o600]);
  expect(await servedBy(given)).toEqual(JSON.parse(readFileSync(join(cwd, "b.json"), "utf8")));
  copyFileSync(file, join(cwd, "earlier.bundle.json"));

  // With the ledger gone and the domain down, the first handover comes from b.json.
  await given.close();
  const stolen = await rotate("--out empty --key b.pem --new-key c.pem --compromised");
  expect(stolen.json.succession.map(({ reason }) => reason)).toEqual(["rotation", "compromise"]);
  world.sandbox.keyHost.publish(keyUrlOf(buyer), readFileSync(join(cwd, "c.json"), "utf8"));
  // With no log key, nothing but the served key and its handovers can tie the bundle to the domain.
  const { json } = await run("verify earlier.bundle.json --online --json");
  expect(json).toMatchObject({ checks: { domains: { result: "ok" } } });
  expect(JSON.stringify(json)).toContain("key_rotated_attributable");
});
