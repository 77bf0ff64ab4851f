import { readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { appendEvent, issueReceipt } from "../../../src/core/records/receipt/issue.js";
import { sampleAgreement, sampleReceipt } from "../../../src/sandbox/samples.js";
import { eraseRecord } from "../../../src/server/operator/erase.js";
import { readSettings } from "../../../src/server/settings.js";
import { ROOT } from "../../support/examples.js";
import { call } from "../../support/http.js";
import { visit } from "../../support/pages.js";
import { startSampleSite } from "./sample-site.js";

let world;
let urls;

beforeAll(async () => {
  ({ world, urls } = await startSampleSite());
});
afterAll(() => world.close());

const SAYINGS = {
  home: [
    "Simulated chain",
    "What it does not do",
    "press.example and studio.example",
    "anchored (simulated) block",
  ],
  records: ["Public records of press.example", "Simulated chain", "Translate a 40-page manual", "EUR 480.00"],
  agreement: [
    /Who press\.example, as payer, agreed with studio\.example, as payee\. What Translate .* How much EUR 480\.00 .* When .* What was checked .* not establish/,
    "Simulated chain",
    "npm install",
  ],
  hostile: ["How much EUR 12,480.00"],
  pending: ["Not anchored yet", "not checked time It is not in a block yet"],
  closed: [
    "A private record",
    "Simulated chain",
    /chirograph fetch FILE \\ --server http:\/\/127\.0\.0\.1:\d+ /,
  ],
  receipt: [
    "EUR 150.00",
    "commitment.redeemed",
    "not payment finality",
    "not authenticated",
    "Later events may exist",
  ],
  superseded: [
    "Superseded",
    /… latest redeemed, after 4 events .* This version superseded reserved, after 3 events/,
  ],
  parked: ["Waiting for a key", "key_url_unreachable"],
  unknown: ["Nothing is on file"],
  api: ["POST /agreement", "superseded_by"],
  verify: ["nothing is uploaded"],
};

test.each(Object.entries(SAYINGS))(
  "the %s page says what it should, with no script",
  async (name, sayings) => {
    const { text, headers } = await visit(urls[name]);
    for (const saying of sayings) expect(text).toMatch(saying);
    expect(headers.get("content-security-policy")).toMatch(/^default-src 'none'(?!.*unsafe)/);
  },
);

test("the pages of a private or a parked record show none of its content", async () => {
  for (const name of ["closed", "parked"])
    expect((await visit(urls[name])).markup).not.toMatch(/press\.example|Translate|480\.00/);
});

test("a superseded receipt is not called expired, and rival histories have no latest version", async () => {
  const [forked, contradicted] = [await visit(urls.forked), await visit(urls.contradicted)];
  expect(forked.text).toMatch("Issued by tiles.example superseded");
  expect(contradicted.text).toMatch("Issued by tiles.example contradicted");
  for (const { text, markup } of [forked, contradicted]) {
    expect(text).toMatch("cannot both be true");
    expect(markup).toContain(new URL(urls.rival).pathname);
    expect(text).not.toMatch(/expired|latest/);
  }
});

describe("a version is called the latest only when no filed version extends or contradicts it", () => {
  async function fileVersions(domain, verbs) {
    const merchant = world.sandbox.merchant(domain);
    const next = (receipt, verb) => appendEvent(receipt, { type: `commitment.${verb}` }, merchant);
    const texts = [await issueReceipt(sampleReceipt(merchant), merchant)];
    for (const verb of verbs) texts.push(await next(texts.at(-1), verb));
    const file = async (text) => (await world.post(text, "/receipt")).json;
    const filed = [];
    for (const text of texts) filed.push(await file(text));
    return { filed, branch: async (from, verb) => file(await next(texts[from], verb)) };
  }

  test("when the later one was erased", async () => {
    const { filed } = await fileVersions("erased.example", ["charged", "reserved"]);
    await eraseRecord(readSettings(world.environment), filed[2].canonical_sha256, "Order");
    expect((await visit(filed[1].url)).text).toMatch(
      /… latest Erased by the operator This version superseded /,
    );
  });

  test("when the rival history is not among the ten that are shown", async () => {
    const rounds = Array(6).fill(["reserved", "released"]).flat();
    const { filed, branch } = await fileVersions("long.example", ["charged", ...rounds]);
    expect((await visit(filed[0].url)).text.match(/latest/g)).toHaveLength(1);
    await branch(2, "redeemed");
    const { text } = await visit(filed[0].url);
    expect(text).toMatch(/cannot both be true.*Not shown: 4 more versions/);
    expect(text).not.toContain("latest");
  });
});

test("a waiting record's files say that it is waiting", async () => {
  for (const ending of [".json", ".json.ots", ".bundle.json"]) {
    const { status, json } = await call(urls.parked + ending);
    expect([status, json.why]).toEqual([404, expect.stringContaining("is waiting for a party's key")]);
    expect((await visit(urls.parked + ending)).text).toContain("Waiting for a key");
  }
});

describe("the look-up", () => {
  const lookUp = (query) => visit(`${world.url}/records?${new URLSearchParams({ q: query })}`);

  test("finds a record by its hash as people paste it", async () => {
    const hash = urls.receipt.slice(-64);
    for (const query of [
      `sha256:${hash}`,
      ` "0x${hash.toUpperCase()}" `,
      `${hash}  receipt.json`,
      `${urls.receipt}.json`,
    ])
      expect((await lookUp(query)).url).toBe(urls.receipt);
  });

  test("finds an agreement by its signing hash", async () => {
    const { report } = (await call(urls.agreement)).json;
    expect((await lookUp(report.signing_sha256)).url).toBe(urls.agreement);
  });

  test("names a domain's subdomains, but no look-alike and no party to a private record", async () => {
    const lookAlike = world.sandbox.agent("windmill.example");
    for (const [name, publication] of [
      ["agents.mill.example", "public"],
      ["sales.eu.mill.example", "public"],
      ["secret.mill.example", "private"],
    ])
      await world.file(await sampleAgreement(world.sandbox.agent(name), lookAlike, { publication }));
    expect((await lookUp("mill.example")).text).toContain(
      "These are the records of agents.mill.example. There are also public records of sales.eu.mill.example. ",
    );
  });

  test("finds a record under a slightly wrong URL", async () => {
    const misplaced = urls.receipt.replace("/receipt/", "/agreement/");
    for (const url of [
      `${urls.receipt}/`,
      misplaced,
      `${misplaced}/`,
      urls.receipt.replace("/receipt/", "/receipt/sha256:"),
    ])
      expect((await visit(url)).url).toBe(urls.receipt);
    expect((await visit(`${misplaced}.json`)).url).toBe(`${urls.receipt}.json`);
    expect((await call(misplaced)).status).toBe(404);
    expect((await call(`${world.url}//elsewhere.example/`)).headers.get("location")).toBe(null);
  });

  test.each([
    ["https://press.example/", "Public records of press.example"],
    ["Bücher.example", "Public records of xn--bcher-kva.example"],
    ["www.press.example", "No public record names www.press.example. These are the records of press.example"],
    ["print.example", "These are the records of www.print.example"],
  ])("lists the records of %s", async (query, saying) => {
    const { text } = await lookUp(query);
    expect(text).toContain(saying);
    expect(text).toContain("EUR 480.00");
  });

  test.each([
    ["a".repeat(63), 400, "has 63 hex digits"],
    ["Alder Ltd", 400, "neither a record's address"],
    ["f".repeat(64), 404, "Nothing is on file"],
    ["nobody.example", 200, "listed only if both parties signed it as public"],
  ])("says what is wrong with %s, and keeps it in the field", async (query, status, saying) => {
    const answer = await lookUp(query);
    expect(answer).toMatchObject({ status, text: expect.stringContaining(saying) });
    expect(answer.markup).toContain(`value="${query}"`);
  });
});

test("the verifier that the site offers for saving is the one that the build made", async () => {
  expect((await visit(urls.verify)).markup).toContain('href="/verify.html" download');
  expect((await call(`${world.url}/verify.html`)).text).toBe(readFileSync(`${ROOT}dist/verify.html`, "utf8"));
});
