import { expect, test } from "vitest";
import { reportLines, textOf } from "../../src/render/terminal.js";
import { newAgent } from "../../src/sandbox/samples.js";
import { verifyBundle } from "../../src/verify/index.js";
import { testLog } from "../support/bundles.js";
import { bundleWithWalks, measurer, presented } from "../support/walks.js";

const [buyer, seller, stranger] = ["buyer", "seller", "stranger"].map((name) => newAgent(`${name}.example`));
const log = testLog([buyer, seller]);
const measurerKey = measurer.signer.publicKey;

const bundleWith = (...documents) => bundleWithWalks(log, [buyer, seller], documents);

test("domains rests on the walks that the measurer signed, and the report shows them", async () => {
  const bundle = await bundleWith(presented(buyer), presented(seller));
  const report = await verifyBundle(bundle, { measurerKey });
  expect(report).toMatchObject({
    domains_basis: "measurer",
    unused: [],
    checks: { domains: { result: "ok" } },
  });
  expect(textOf(reportLines(report))).toMatch(
    /word of the measurer measurer\.example.*walk that buyer\.example presented.*1 of its 1 assertions held.*measurer's own key.*since 1 September 2026/s,
  );
  expect((await verifyBundle(bundle, { measurerKey, ...log.trust() })).domains_basis).toBe("measurer");
  expect((await verifyBundle(bundle, log.trust())).domains_basis).toBe("log");
});

test("walks and cards that the auditor holds count as those in the bundle do", async () => {
  const documents = [presented(buyer), presented(seller)];
  const bare = JSON.stringify({ ...JSON.parse(await bundleWith(...documents)), pinned: null });
  const own = { conduct: documents.map(({ walk }) => walk), card: documents.map(({ card }) => card) };
  expect((await verifyBundle(bare, { measurerKey })).checks.domains.result).toBe("unchecked");
  expect((await verifyBundle(bare, { measurerKey, ...own })).domains_basis).toBe("measurer");
});

test("a measurer who is also the recorder is said to add no independence", async () => {
  const by = { ...measurer, domain: "records.example" };
  const { checks } = await verifyBundle(
    await bundleWith(presented(buyer, { by }), presented(seller, { by })),
    { measurerKey },
  );
  expect(checks.domains.why).toContain("That measurer is also the recorder, so it adds no independence");
});

test.each([
  ["by another measurer", { by: stranger }],
  ["with a forged signature", { signer: stranger.signer }],
  ["of another domain that serves the same key", { saw: { ...stranger, signer: seller.signer } }],
])("a walk %s ties no key, and the report says whose is missing", async (_, changes) => {
  const bundle = await bundleWith(presented(buyer), presented(seller, changes));
  expect((await verifyBundle(bundle, { measurerKey })).checks.domains.result).toBe("unchecked");
  expect(await verifyBundle(bundle, { measurerKey, ...log.trust() })).toMatchObject({
    domains_basis: "log",
    notes: expect.arrayContaining([expect.stringContaining("shows the key of seller.example")]),
  });
});

test("a walk that saw another key does not pass, whatever the log says", async () => {
  const bundle = await bundleWith(presented(buyer), presented(seller, { saw: newAgent(seller.domain) }));
  expect(await verifyBundle(bundle, { measurerKey, ...log.trust() })).toMatchObject({
    result: "unchecked",
    checks: { domains: { why: expect.stringContaining("saw another key on seller.example") } },
  });
});
