// The commands of a party that do one thing and exit.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { sha256Hex } from "../../src/core/base/platform.js";
import { keyDocument, signerFromPem } from "../../src/index.js";
import { dealWorldForFile, storeOf } from "../agent/deal-world.js";
import { LIMITS, partyDesksIn } from "../agent/party-desk.js";
import { example } from "../support/examples.js";
import { serverForTest } from "../support/loopback.js";
import { bundlesIn, partyForTest, priced } from "../support/parties.js";
import { NO_SERVERS } from "../support/world.js";
import { failing } from "./desk.js";

const world = dealWorldForFile();
const party = partyDesksIn(world);

test("a person answers a counter-offer, and the books show what is agreed and what is open", async () => {
  const buyer = party();
  const seller = await partyForTest(world, {
    decide: () => ({ counter: { amount: "45.00", what: "=1+1" } }),
  });
  const { status, json } = await buyer.propose(seller, "--id haggled --file-within 3600 --json");
  expect([status, json.counter.price.amount]).toEqual([1, "45.00"]);
  expect(Date.parse(json.offer.file_by) - Date.now()).toBeGreaterThan(3_000_000);
  expect((await buyer.deal("show haggled")).stdout).toMatch(
    new RegExp(`awaiting_decision.*=1\\+1.*deal accept ${json.counter.signing_sha256}`, "s"),
  );
  buyer.write("low.json", { ...LIMITS, currencies: { EUR: { each: "44", per_day: "100" } } });
  expect(await buyer.deal("accept haggled", "--limits low.json")).toMatchObject(failing(1, "limits refuse"));
  expect((await buyer.deal("accept haggled", "--limits limits.json")).stdout).toContain(
    `pays ${seller.domain} EUR 45.00`,
  );

  await buyer.propose(seller, "--id dropped");
  expect((await buyer.deal("list", "--state awaiting_decision --json")).lines).toMatchObject([
    { id: "dropped" },
  ]);
  expect((await buyer.deal("decline dropped")).stdout).toContain("own offer stays open");
  expect((await buyer.deal("budget", "--limits limits.json")).stdout).toMatch(/EUR +50 +40.00 +45.00 +15.00/);

  for (const _ of [1, 2]) expect((await buyer.deal("list", "--csv books.csv")).status).toBe(0);
  const [heads, open, agreed] = buyer
    .read("books.csv")
    .slice(1)
    .split("\r\n")
    .map((row) => row.split(","));
  expect([open[1], Object.fromEntries(heads.map((head, i) => [head, agreed[i]]))]).toMatchObject([
    "offered",
    {
      id: "haggled",
      payer: buyer.domain,
      payee: seller.domain,
      amount: "45.00",
      last_step: "agreed",
      what: "'=1+1",
    },
  ]);
  const [bundle] = bundlesIn(join(buyer.cwd, "out"));
  for (const [name, flag] of [
    ["list", "--csv"],
    ["export haggled", "--to"],
  ])
    expect(await buyer.deal(name, `${flag} out/${bundle}`)).toMatchObject(failing(2, "was left alone"));
});

test("a person is shown the page that an offer pins and what it changes, and a used id is a refusal", async () => {
  const buyer = party();
  const seller = await partyForTest(world, {
    decide: ({ amends }) => !amends || { counter: { amount: "49" } },
  });
  buyer.write("more.json", priced("42"));
  buyer.write("page.txt", "Ten days.\r\n\x1b[2JNo refunds.");
  await buyer.propose(seller, "--id order");
  await buyer.command("propose", "--amends order --terms more.json --disclosure page.txt");
  const { stdout } = await buyer.deal("show order");
  expect(stdout).toMatch(/EUR 49.00.*amount_minor_units: 4000 becomes 4900.*> Ten days.\n +> .*No refunds/s);
  expect(stdout).not.toContain("\x1b");
  expect((await buyer.deal("list", "--state awaiting_decision --json")).lines).toMatchObject([
    { id: "order" },
  ]);
  expect(
    await buyer.command("propose", `--to ${seller.domain} --role payer --terms more.json --id order`),
  ).toMatchObject(failing(1, "id_used"));
});

test("deal sync fails if it cannot fetch a bundle, and key rotate replaces no other file", async () => {
  const [buyer, seller] = [party(), await partyForTest(world)];
  await buyer.propose(seller);
  const otherLog = JSON.parse(example("agreement/agreement.bundle.json")).log.key;
  expect(await buyer.deal("sync", `--out empty --log-key ${otherLog} --json`)).toMatchObject({
    status: 2,
    json: { filings: 1, missing_bundles: 1 },
  });
  expect([
    (await buyer.deal("sync", "--out empty")).status,
    bundlesIn(join(buyer.cwd, "empty")).length,
  ]).toEqual([0, 1]);

  const before = [buyer.read("terms.json"), readdirSync(buyer.cwd)];
  for (const name of ["terms.pem", "terms.json"])
    expect((await buyer.command("key rotate", `--compromised --new-key ${name}`)).status).toBe(2);
  expect([buyer.read("terms.json"), readdirSync(buyer.cwd)]).toEqual(before);
});

test("a deal is paid, amended and ended, and its file never gives way to one that holds less", async () => {
  const [buyer, seller] = [party(), await partyForTest(world)];
  buyer.write("page.txt", "Ten days.");
  buyer.write("paid.json", '\uFEFF{\r\n "protocol": "sepa", "reference": "T-1"}\r\n');
  buyer.write("more.json", priced("42"));
  await buyer.propose(seller, "--id order --disclosure page.txt --upstream paid.json");
  expect(seller.asked[0]).toMatchObject({
    disclosure: { text: "Ten days." },
    upstream: { reference: "T-1" },
  });
  const add = () => buyer.deal("add order paid", "--payment paid.json --file page.txt --json");
  expect([(await add()).json, (await add()).json]).toMatchObject([
    {
      repeated: false,
      files: [{ name: "page.txt", sha256: sha256Hex("Ten days.") }],
      payment: { protocol: "sepa" },
    },
    { repeated: true },
  ]);
  const exported = async () => (await buyer.deal("export order", "--to order.deal.json --json")).json;
  expect(await exported()).toMatchObject({ bundles: 2, anchored: false });

  expect(await buyer.command("propose", "--amends order")).toMatchObject(failing(2, "needs --terms"));
  expect((await buyer.command("propose", "--amends order --terms more.json")).stdout).toContain("EUR 42.00");
  expect((await buyer.command("propose", "--ends order")).stdout).toContain("has ended");
  expect([await exported(), (await buyer.deal("list", "--csv -")).stdout]).toMatchObject([
    { bundles: 4 },
    expect.stringMatching(/,42.00,EUR,\w{64},ended,.*\.bundle\.json,"\w+ \S+"\r\n/),
  ]);
  await buyer.propose(seller, "--id other");
  expect(await buyer.deal("export other", "--to order.deal.json")).toMatchObject(
    failing(2, "was left alone"),
  );

  const gone = await serverForTest((_, response) => response.writeHead(404).end());
  expect(await buyer.deal("list", `--server ${gone} --json`)).toMatchObject({
    ...failing(0, "may be out of date"),
    lines: [{ id: "other" }, { id: "order" }],
  });
  expect((await buyer.deal("sync", `--server ${gone}`)).status).toBe(2);
});

test.skipIf(NO_SERVERS)(
  "folders with one --store are one party, and another ledger's filing makes sync exit 1",
  async () => {
    const [buyer, seller] = [party(), await partyForTest(world)];
    const store = `--store ${storeOf()}`;
    const { json } = await buyer.propose(seller, `${store} --id ours --json`);
    await seller.state(json.canonical_sha256, { type: "note", text: "\u202e\nPay twice." });
    const { status, stdout } = await buyer.deal("sync", `${store} --out second`);
    expect([status, stdout, bundlesIn(join(buyer.cwd, "second")).length]).toEqual([
      0,
      expect.stringContaining('"\\u{202e}\\nPay twice."'),
      2,
    ]);

    expect((await buyer.propose(seller, "--out stolen --id theirs")).status).toBe(0);
    expect([await buyer.deal("sync", store), await buyer.deal("sync", store)]).toMatchObject([
      { status: 1, stdout: expect.stringContaining("unknown_filing") },
      { status: 0 },
    ]);
  },
);

test("propose --timeout gives up on a party that stays silent, and says what is still open", async () => {
  const seller = await partyForTest(world, { decide: () => new Promise(() => {}) });
  expect(await party().propose(seller, "--timeout 1")).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/no outcome in 1 second\..*\n.*(still open until|No offer is open)/),
  });
});

test("a mistake in a party's flags is exit 2, and names the flag", async () => {
  const { command, run, write, pem, cwd } = party();
  write("typo.json", { ...LIMITS, per_day: "5" });
  write("public.json", keyDocument(signerFromPem(pem).publicKey));
  const mistakes = [
    ["deal list", "--domain https://a.example", "--domain: "],
    ["deal list", "--conduct terms.json", "both --conduct and --conduct-url"],
    ["deal list", "--limits typo.json", "typo.json: /per_day is not a known member"],
    ["deal list", "--limits=", "no such file"],
    ["deal list", "--file-within 4", "--file-within: "],
    ["deal list", "--store ledger.db", "--store: "],
    ["deal list", `--key ${signerFromPem(pem).publicKey}`, "the text of a key"],
    ["mcp", "", "--key needs an absolute path"],
    ["mcp", `--key ${cwd}/public.json --out ${cwd}/out`, "This is a public key"],
  ];
  for (const [name, flags, why] of mistakes)
    expect(await command(name, flags)).toMatchObject(failing(2, why));
  expect(await run("mcp --limits ~/limits.json")).toMatchObject(failing(2, "need all of"));
  expect(existsSync(join(cwd, "out"))).toBe(false);
});
