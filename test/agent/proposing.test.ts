import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createParty, DeclinedError } from "../../src/agent/index.js";
import { canonicalJson } from "../../src/core/records/agreement/canonical.js";
import { defaultKeyUrl } from "../../src/core/records/agreement/key-set.js";
import { keyDocument, signAgreement, Unreachable, verifyBundle } from "../../src/index.js";
import { SimulatedChain } from "../../src/sandbox/chain.js";
import { newAgent } from "../../src/sandbox/samples.js";
import { bundlesIn, failureOf, intercept, partyForTest, priced, termsFor } from "../support/parties.js";
import { withSignaturesSwapped } from "../support/records.js";
import { until } from "../support/waiting.js";
import { forTest } from "../support/world.js";
import { dealWorldForFile, partyForFile, startDealWorld } from "./deal-world.js";

const world = dealWorldForFile();

const [usualBuyer, usualSeller] = [partyForFile(world), partyForFile(world)];
const newBuyerAnd = async (seller, options) => [await partyForTest(world, options), seller];
const resultsOf = ({ checks }) => Object.values(checks).map(({ result }) => result);

test.each([undefined, "private"])(
  "both hold a verified bundle, which gains its block by itself (publication: %s)",
  async (publication) => {
    const [buyer, seller] = await newBuyerAnd(await partyForTest(world, { background: true }), {
      logKey: world.logKey,
      background: true,
    });
    const { address, file, bundle, report } = await buyer.propose({ ...buyer.order(seller), publication });
    expect([resultsOf(report), report.pinned.map(({ held }) => held)]).toEqual([
      ["ok", "ok", "ok", "unchecked"],
      [true, true, true, true],
    ]);
    expect([file, readFileSync(file, "utf8")]).toEqual([
      join(buyer.folder, `${address}.bundle.json`),
      bundle,
    ]);

    await world.anchored(address);
    for (const { events } of [buyer, seller]) {
      const text = readFileSync(
        (await until(() => events.find(({ type }) => type === "anchored"))).file,
        "utf8",
      );
      // Each calendar has its own block, and the bundle has the lowest that the service knew at the time.
      const { height } = JSON.parse(text).bitcoin;
      const inputs = {
        logKey: world.logKey,
        block: { height, hash: world.sandbox.chain.headers.get(height).hash },
      };
      const complete = await verifyBundle(text, inputs);
      expect([complete.verdict, complete.pinned.filter(({ held }) => held).length]).toEqual(["ok", 4]);
    }
  },
);

test("a block that the party's own Bitcoin source does not have is never called anchored", async () => {
  const otherChain = await SimulatedChain.start();
  onTestFinished(otherChain.close);
  for (const _ of Array(50)) otherChain.mine([]);
  const environment = { ...world.sandbox.environment, BITCOIN_ESPLORA_URL: otherChain.url };
  const buyer = await partyForTest(
    { ...world, sandbox: { ...world.sandbox, environment } },
    { background: true },
  );
  await world.anchored((await buyer.propose(buyer.order(usualSeller()))).address);
  const problem = await until(() =>
    buyer.events.find(({ type, signing_sha256 }) => type === "problem" && signing_sha256),
  );
  expect([problem.message, buyer.events.map(({ type }) => type)]).toEqual([
    expect.stringContaining("not confirmed"),
    expect.not.arrayContaining(["anchored"]),
  ]);
});

test("a decline gives the reason, and asking again is a new proposal", async () => {
  const [buyer, seller] = await newBuyerAnd(usualSeller(() => "Too little."));
  for (const _ of [1, 2]) {
    const error = await buyer.propose(buyer.order(seller)).catch((thrown) => thrown);
    expect([error instanceof DeclinedError, error.reason]).toEqual([true, "Too little."]);
  }
  expect([
    new Set(seller.asked.map(({ agreement_id }) => agreement_id)).size,
    bundlesIn(buyer.folder),
  ]).toEqual([2, []]);
  expect(new DeclinedError(seller.domain, "").message).toBe(`${seller.domain} declined, and gave no reason.`);
});

test("an offer is in the ledger before it leaves, and a lost reply still ends in the one agreement", async () => {
  const [buyer, seller] = await newBuyerAnd(await partyForTest(world));
  let held;
  intercept(world, seller, async (offer) => {
    held ??= (await buyer.deals())[0].offers[0].record === offer;
    await seller.reply(offer);
  });
  const { address } = await buyer.propose(buyer.order(seller));
  expect([held, seller.asked.length, bundlesIn(buyer.folder), bundlesIn(seller.folder)]).toEqual([
    true,
    1,
    [`${address}.bundle.json`],
    [`${address}.bundle.json`],
  ]);
});

test("a call that failed says what is open, and only another call resends it", async () => {
  const [buyer, seller] = await newBuyerAnd(usualSeller());
  const sent = [];
  const restore = intercept(world, seller, (offer) => void sent.push(offer));
  const error = await failureOf(buyer.propose(buyer.order(seller)));
  const { file_by } = JSON.parse(sent[0]).offer;
  expect([error instanceof Unreachable, error.offer.file_by]).toEqual([true, file_by]);
  expect(error.message).toContain(`still open until ${file_by}`);

  restore();
  const restarted = await buyer.restart();
  await restarted.catchUp();
  expect([(await restarted.deal(error.offer.deal)).state, seller.asked]).toEqual(["offered", []]);
  const { deal } = await restarted.propose(buyer.order(seller));
  expect([deal.id, seller.asked.map(({ record }) => record)]).toEqual([error.offer.deal, [sent[0]]]);
});

test("simultaneous requests are one agreement; a later one is another, unless it has the same id", async () => {
  const [buyer, seller] = [usualBuyer(), usualSeller()];
  const propose = async (id) => (await buyer.propose({ ...buyer.order(seller), id })).address;
  const [a, b] = await Promise.all([propose(), propose()]);
  const later = [await propose(), await propose("order-1"), await propose("order-1")];
  expect([a === b, later[1] === later[2], new Set([a, ...later]).size, seller.asked.length]).toEqual([
    true,
    true,
    3,
    3,
  ]);
});

test.each([200, 502])(
  "a web page with the status %i is reported as that, and is no answer",
  async (status) => {
    const [buyer, seller] = [usualBuyer(), usualSeller()];
    const [{ routes }, url] = [world.sandbox.keyHost, `https://${seller.domain}/a2a`];
    routes.set(url, (_request, response) => response.writeHead(status).end("<html>Back soon</html>"));
    onTestFinished(() => void routes.delete(url));
    await expect(buyer.propose({ ...buyer.order(seller), id: `${status}` })).rejects.toThrow(
      `host answered ${status}, with no JSON-RPC reply`,
    );
  },
);

test("an answer that is not the offer with one more valid signature is no answer", async () => {
  const [buyer, seller] = await newBuyerAnd(usualSeller());
  const countersign = async (text) => (await signAgreement(text, seller.signer)).text;
  const dearer = await signAgreement(await buyer.draft(buyer.order(seller, termsFor(4800))), buyer.signer);
  const answers = [
    (offer) => offer,
    () => "Deal!",
    () => countersign(dearer.text),
    async (offer) => (await countersign(offer)).replace(":48000,", ":480000,"),
    async (offer) =>
      (await countersign(offer)).replace(
        `"domain":"${buyer.domain}","signature"`,
        `"domain":"${buyer.domain}.","signature"`,
      ),
    (offer) => {
      const record = JSON.parse(offer);
      return canonicalJson({
        ...record,
        signatures: [...record.signatures, { ...record.signatures[0], domain: seller.domain }],
      });
    },
  ];
  for (const answer of answers) {
    intercept(world, seller, answer);
    await expect(buyer.propose(buyer.order(seller))).rejects.toThrow("gave no answer");
  }
  expect(bundlesIn(buyer.folder)).toEqual([]);
});

test("if the other party files another order of the signatures first, the bundle is that filing's", async () => {
  const [buyer, seller] = [usualBuyer(), usualSeller()];
  let first;
  intercept(world, seller, async (offer) => {
    const { text } = await signAgreement(offer, seller.signer);
    first = await world.file(withSignaturesSwapped(text));
    return text;
  });
  const { address, report } = await buyer.propose({ ...buyer.order(seller), publication: "private" });
  expect([address, report.pinned.filter(({ held }) => held).length]).toEqual([first, 4]);
});

test("a record that the service has lost is filed again, and the earlier bundle is kept", async () => {
  const [buyer, seller] = await newBuyerAnd(usualSeller());
  const { address, bundle } = await buyer.propose(buyer.order(seller));
  await buyer.close();
  const amnesiac = await forTest(startDealWorld());
  for (const { domain, signer } of [buyer, seller])
    amnesiac.sandbox.keyHost.publish(defaultKeyUrl(domain), keyDocument(signer.publicKey));

  const { domain, signer, folder } = buyer;
  const { events } = await partyForTest(amnesiac, { domain, signer, folder, background: true });
  await amnesiac.anchored(address);
  const { file } = await until(() => events.find(({ type }) => type === "anchored"));
  expect(Object.keys(JSON.parse(readFileSync(file, "utf8")).pinned).length).toBe(4);
  const earlier = readFileSync(
    join(
      folder,
      bundlesIn(folder).find((name) => name.includes("earlier")),
    ),
    "utf8",
  );
  expect(JSON.parse(earlier).note).toBe(JSON.parse(bundle).note);
});

test("a bundle under another log key than the trusted one is never saved", async () => {
  const { log_key: logKey } = JSON.parse(readFileSync("examples/agreement/auditor.json", "utf8"));
  const [buyer, seller] = await newBuyerAnd(usualSeller(), { logKey });
  await expect(buyer.propose(buyer.order(seller))).rejects.toThrow("Both parties have signed, but");
  expect(bundlesIn(buyer.folder)).toEqual([]);
});

test("nothing is signed for a request that cannot succeed", async () => {
  const [buyer, seller] = await newBuyerAnd(usualSeller());
  const elsewhere = await partyForTest(world, { recorder: "other.example" });
  const offDomain = await partyForTest(world, {
    card: {
      supportedInterfaces: [
        { url: "https://third.example/a2a", protocolBinding: "JSONRPC", protocolVersion: "1.0" },
      ],
    },
  });
  const cases = [
    [buyer.order(elsewhere), "other.example"],
    [buyer.order(offDomain), "not an https URL on that domain"],
    [buyer.order({ domain: "nobody.example" }), "the host answered 404"],
    [buyer.order({ domain: "https://seller.example/" }), "/to must be a domain name"],
    [buyer.order(buyer), "self_agreement"],
    [buyer.order(seller, termsFor(480, { due: new Date() })), "/terms/due is an instance of Date"],
    [buyer.order(seller, termsFor(480, { currency: "eur" })), "bad_currency"],
    [{ ...buyer.order(seller), penalty: 1 }, "/penalty is not a known member"],
    [{ ...buyer.order(seller), id: " " }, "/id must not be empty"],
    [{ ...buyer.order(seller), fileWithin: 4 }, "/fileWithin must be"],
    [buyer.order(seller, termsFor(480, { amount: "480.00" })), "give only one form"],
    [buyer.order(seller, priced("4,80")), "/terms/amount must be decimal text"],
    [buyer.order(seller, priced(480)), "/terms/amount must be decimal text"],
    [buyer.order(seller, priced("99999999999999999999")), "/terms/amount_minor_units"],
  ];
  for (const [request, why] of cases) await expect(buyer.propose(request)).rejects.toThrow(why);
  expect([await buyer.deals(), world.sandbox.keyHost.requests.has("third.example")]).toEqual([[], false]);
});

test("a party's options are checked before it starts", async () => {
  const good = { ...newAgent("a.example"), server: world.url, folder: join(world.folder, "never") };
  const cases = [
    [{ domain: "localhost" }, "domain: "],
    [{ server: undefined }, "server: "],
    [{ server: "http://localhost:8080" }, "recorder: "],
    [{ logKey: "not a key" }, "logKey: "],
    [{ conduct: { record: "x", url: "http://ratings.example" } }, "conduct.url: "],
    [{ conduct: { record: "x".repeat(2 ** 20 + 1), url: "https://ratings.example" } }, "over 1 MiB"],
    [
      { limits: { counterparties: "any", roles: [], currencies: { EUR: { each: 5, per_day: "5" } } } },
      "/currencies/EUR/each must be decimal text",
    ],
    [{ store: "mysql://host/ledger" }, "store: "],
    [{ fileWithin: 31 * 86_400 }, "fileWithin: "],
    [{ limit: { counterparties: [] } }, "limit: "],
  ];
  for (const [change, why] of cases) {
    const { keyUrl: _, ...options } = { ...good, ...change };
    await expect(createParty(options)).rejects.toThrow(why);
  }
});
