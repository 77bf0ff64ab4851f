// The commands of a party, each in a process of its own.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { afterAll, beforeAll, expect, inject, onTestFinished, test } from "vitest";
import { randomHex } from "../../src/core/base/encoding.js";
import { generatePrivateKey, keyDocument, signerFromPem } from "../../src/index.js";
import { serveDomainRegistry } from "../../src/sandbox/domains.js";
import { COMMAND_FILE } from "../../src/sandbox/service-process.js";
import { Tokens } from "../../src/server/store/tokens.js";
import { chirograph } from "../support/command.js";
import { startProgram } from "../support/long-running.js";
import { bundlesIn, partyForTest, termsFor } from "../support/parties.js";
import { newDatabase } from "../support/servers.js";
import { until } from "../support/waiting.js";
import { folderForTest, NO_SERVERS, startWorld, worldForTest } from "../support/world.js";

let world;
let registry;
beforeAll(async () => {
  world = await startWorld();
  registry = await serveDomainRegistry(world.sandbox.keyHost);
});
afterAll(() => Promise.all([world.close(), registry.close()]));

/** A folder with a key, terms and limits, for a party on a new domain. */
function desk(site = { world, registry }, settings = {}) {
  const [cwd, domain, pem] = [folderForTest(), `p${randomHex(4)}.example`, generatePrivateKey()];
  const write = (name, content) =>
    writeFileSync(join(cwd, name), typeof content === "string" ? content : JSON.stringify(content));
  write("key.pem", pem);
  write("terms.json", termsFor(40));
  write(
    "limits.json",
    `\uFEFF${JSON.stringify({ counterparties: "any", roles: ["payer"], currencies: { EUR: { each: "50", per_day: "100" } } }, null, 2).replaceAll("\n", "\r\n")}`,
  );
  const env = {
    ...site.world.sandbox.environment,
    ...settings,
    PATH: process.env.PATH,
    HOME: cwd,
    CHIROGRAPH_URL: site.world.url,
    CHIROGRAPH_SANDBOX: `http://127.0.0.1:${site.registry.port}`,
  };
  const flags = ["--domain", domain, "--key", "key.pem", "--out", "out", "--recorder", "records.example"];
  const proposal = (other) => [
    "propose",
    ...flags,
    "--to",
    other.domain,
    "--role",
    "payer",
    "--terms",
    "terms.json",
  ];
  const start = async (args, ready) => {
    const running = await startProgram(process.execPath, [COMMAND_FILE, ...args], { cwd, env }, ready);
    onTestFinished(() => running.stop("SIGKILL"));
    return running;
  };
  return {
    cwd,
    domain,
    pem,
    flags,
    mcpFlags: flags.map((flag) => (["key.pem", "out"].includes(flag) ? `~/${flag}` : flag)),
    write,
    proposal,
    start,
    out: join(cwd, "out"),
    read: (name) => readFileSync(join(cwd, name), "utf8"),
    run: (args) => chirograph(args, { cwd, env }),
    deal: (line, ...more) => chirograph(["deal", ...line.split(" "), ...flags, ...more], { cwd, env }),
    propose: (other, ...more) => chirograph([...proposal(other), ...more], { cwd, env }),
    serve: (decide) => start(["agent", ...flags, "--port", "0", "--decide", decide]),
    async mcp(args, options) {
      const client = new Client({ name: "test", version: "1" }, options);
      await client.connect(
        new StdioClientTransport({
          command: process.execPath,
          args: [COMMAND_FILE, "mcp", ...args],
          cwd: folderForTest(),
          env,
          stderr: "ignore",
        }),
      );
      onTestFinished(() => client.close());
      const { tools } = await client.listTools();
      return {
        tools,
        close: () => client.close(),
        call: (name, input) => client.callTool({ name, arguments: input }),
      };
    },
  };
}
const failing = (status, why) => ({ status, stderr: expect.stringContaining(why) });

test("propose exits 0, 1 or 2, and an agent on its folder completes its bundle", async () => {
  const [buyer, seller] = [desk(), desk()];
  const agent = await seller.serve(". ./rule.sh");
  seller.write("rule.sh", "exit 1");
  expect(await buyer.propose(seller, "--json")).toMatchObject({
    ...failing(2, "offer is still open until"),
    json: { offer: { file_by: expect.any(String) } },
  });
  expect(agent.output).toContain("printed no reason");
  seller.write("rule.sh", "printf 'Too \\033[31mlittle.\\n'; exit 1");
  expect(await buyer.propose(seller)).toMatchObject(failing(1, 'declined: "Too \\u001b[31mlittle."'));

  seller.write("rule.sh", "cat > proposal.json");
  buyer.write("terms.json", termsFor(40, { what: "$(touch hacked)" }));
  const { status, json } = await buyer.propose(seller, "--json");
  const name = `${json.canonical_sha256}.bundle.json`;
  expect([status, bundlesIn(buyer.out), bundlesIn(seller.out)]).toEqual([0, [name], [name]]);
  expect(JSON.parse(seller.read("proposal.json"))).toMatchObject({
    counterparty: buyer.domain,
    terms: { what: "$(touch hacked)" },
  });
  expect([existsSync(join(seller.cwd, "hacked")), await agent.stop()]).toEqual([false, 0]);

  await world.anchored(json.canonical_sha256);
  await buyer.serve("false");
  await until(() => JSON.parse(buyer.read(`out/${name}`)).bitcoin);
  expect((await buyer.run(["verify", `out/${name}`, "--log-key", world.logKey, "--online"])).status).toBe(0);
});

test("kill -9 of the proposer and then of the receiver ends in one filing, decided and counted once", async () => {
  const [buyer, seller] = [desk(), desk()];
  const decide = "echo asked >> asked; until [ -e go ]; do sleep 0.05; done";
  const agent = await seller.serve(decide);
  const proposer = await buyer.start([...buyer.proposal(seller), "--limits", "limits.json"], /^/);
  await until(() => existsSync(join(seller.cwd, "asked")));
  await proposer.stop("SIGKILL");
  seller.write("go", "");
  await until(() => agent.output.includes("Signed"));
  await agent.stop("SIGKILL");

  await seller.serve(decide);
  expect((await buyer.propose(seller, "--limits", "limits.json")).status).toBe(0);
  await until(() => bundlesIn(seller.out).length > 0);
  const { EUR } = (await buyer.deal("budget --limits limits.json --json")).json.currencies;
  expect([seller.read("asked"), bundlesIn(buyer.out), EUR.left_today]).toEqual([
    "asked\n",
    bundlesIn(seller.out),
    "60.00",
  ]);
});

test("a person answers a counter-offer and a deferred proposal, and the books show both deals", async () => {
  const [buyer, seller] = [desk(), desk()];
  await seller.serve(". ./rule.sh");
  seller.write("rule.sh", `echo '{"counter": {"amount": "45.00", "what": "=1+1"}}'; exit 1`);
  const { status, json } = await buyer.propose(seller, "--id", "haggled", "--file-within", "3600", "--json");
  expect([status, json.counter.price.amount]).toEqual([1, "45.00"]);
  expect(Date.parse(json.offer.file_by) - Date.now()).toBeGreaterThan(3_000_000);
  expect((await buyer.deal("show haggled")).stdout).toMatch(
    new RegExp(`awaiting_decision.*=1\\+1.*deal accept ${json.counter.signing_sha256}`, "s"),
  );
  expect((await buyer.deal("accept haggled --limits limits.json")).stdout).toContain(
    `pays ${seller.domain} EUR 45.00`,
  );

  seller.write("rule.sh", `echo '{"defer": true}'; exit 1`);
  expect(await buyer.propose(seller, "--id", "deferred", "--timeout", "3")).toMatchObject(
    failing(2, "still open until"),
  );
  const { id } = (await seller.deal("list --state awaiting_decision --json")).json;
  expect((await seller.deal(`decline ${id} --json`)).json.state).toBe("declined");

  const [heads, open, agreed] = (await buyer.deal("list --csv -")).stdout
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
  const bundle = `out/${bundlesIn(buyer.out)[0]}`;
  for (const line of [`list --csv ${bundle}`, `export haggled --to ${bundle}`])
    expect(await buyer.deal(line)).toMatchObject(failing(2, "was left alone"));
});

test.skipIf(NO_SERVERS)(
  "folders with one --store are one party, and another ledger's filing makes deal sync exit 1",
  async () => {
    const [buyer, seller] = [desk(), await partyForTest(world)];
    const store = ["--store", await newDatabase(inject("postgresUrl"))];
    expect((await buyer.propose(seller, ...store, "--id", "ours")).status).toBe(0);
    await seller.state((await seller.deals())[0].id, { type: "note", text: "\u202e\nPay twice." });
    const synced = await buyer.deal("sync --out second", ...store);
    expect([synced.status, synced.stdout, bundlesIn(join(buyer.cwd, "second")).length]).toEqual([
      0,
      expect.stringContaining('"\\u{202e}\\nPay twice."'),
      2,
    ]);

    expect((await buyer.propose(seller, "--out", "stolen", "--id", "theirs")).status).toBe(0);
    expect([await buyer.deal("sync", ...store), await buyer.deal("sync", ...store)]).toMatchObject([
      { status: 1, stdout: expect.stringContaining("unknown_filing") },
      { status: 0 },
    ]);
  },
);

test("propose --timeout gives up on a party that stays silent", async () => {
  const seller = await partyForTest(world, { decide: () => new Promise(() => {}) });
  expect(await desk().propose(seller, "--timeout", "1")).toMatchObject(failing(2, "no outcome in 1 second."));
});

test("a mistake in a party's flags is exit 2, and names the flag", async () => {
  const { run, flags, mcpFlags, write, pem } = desk();
  write("public.json", keyDocument(signerFromPem(pem).publicKey));
  write("typo.json", { counterparties: "any", roles: [], currencies: {}, per_day: "5" });
  const agent = (...more) => run(["agent", ...flags, "--port", "0", "--decide", "true", ...more]);
  const cases = [
    [agent("--decide", " "), "--decide needs a command"],
    [agent("--domain", "https://a.example"), "--domain: "],
    [agent("--conduct", "terms.json"), "both --conduct and --conduct-url"],
    [agent("--limits", "typo.json"), "typo.json: /per_day is not a known member"],
    [agent("--limits", ""), "no such file"],
    [agent("--file-within", "4"), "--file-within: "],
    [agent("--key", pem), "the text of a key"],
    [run(["mcp", "--limits", "~/limits.json"]), "need all of"],
    [run(["mcp", ...flags]), "--key needs an absolute path"],
    [run(["mcp", ...mcpFlags, "--key", "~/public.json"]), "This is a public key"],
  ];
  for (const [result, why] of cases) expect(await result).toMatchObject(failing(2, why));
});

test.each([
  ["the older revision", undefined],
  ["the newer revision", { versionNegotiation: { mode: "auto" } }],
])("mcp files and verifies a record with no key, under %s", async (_, options) => {
  const { mcp, mcpFlags } = desk();
  // A party's flags alone add nothing: there must be limits too.
  const { tools, call } = await mcp(options ? mcpFlags : [], options);
  expect(
    tools.map(({ name, outputSchema, annotations }) => [name, outputSchema.type, annotations.readOnlyHint]),
  ).toEqual([
    ["verify", "object", true],
    ["get_status", "object", true],
    ["get_bundle", "object", true],
    ["submit", "object", false],
  ]);
  const record = await world.agreement({ publication: "private" });
  const { canonical_sha256: address } = (
    await call("submit", { record: JSON.stringify(JSON.parse(record), null, 2) })
  ).structuredContent;
  const { bitcoin } = await world.anchored(address);
  expect((await call("get_status", { address })).structuredContent.status).toBe("anchored");
  expect((await call("get_bundle", { address })).isError).toBe(true);
  const { bundle } = (await call("get_bundle", { record })).structuredContent;
  const verdictOf = async (input) => (await call("verify", input)).structuredContent.result;
  const trusted = { log_key: world.logKey, block: bitcoin };
  expect([
    await verdictOf({ record: bundle }),
    await verdictOf({ record: bundle, ...trusted }),
    await verdictOf({ record: bundle.replace(":48000,", ":4800,"), ...trusted }),
  ]).toEqual(["unchecked", "ok", "failed"]);

  const mistakes = [
    ["submit", { record: record.replace(":48000,", ":4800,") }, "signature_invalid"],
    ["submit", { record: JSON.parse(record) }, "record"],
    ["get_status", { record: bundle }, "This is a bundle"],
    ["get_status", {}, "Give `address`"],
    ["get_status", { address: "0".repeat(64) }, "not_found"],
    ["verify", { record: bundle, logKey: world.logKey }, "logKey: is not a known member"],
    ["verify", { record: bundle, log_key: "nonsense" }, "log_key: "],
  ];
  for (const [name, input, why] of mistakes)
    expect(await call(name, input)).toMatchObject({
      isError: true,
      content: [{ text: expect.stringContaining(why) }],
    });
});

test("mcp keeps one budget wherever it is started, lets a model sell, and never shows the key", async () => {
  const [shop, other] = [desk(), await partyForTest(world, { answerSeconds: 1 })];
  shop.write("limits.json", { ...JSON.parse(shop.read("limits.json").slice(1)), roles: ["payer", "payee"] });
  const args = [...shop.mcpFlags, "--limits", "~/limits.json", "--port", "0"];
  const first = await shop.mcp(args);
  const bought = await first.call("propose_agreement", {
    id: "a",
    to: other.domain,
    role: "payer",
    terms: termsFor(50),
    publication: "private",
  });
  const { canonical_sha256: address, file } = bought.structuredContent;
  expect(file).toBe(join(shop.out, `${address}.bundle.json`));
  expect((await first.call("verify", { address })).structuredContent.canonical_sha256).toBe(address);
  const { offer } = await other.propose(other.order(shop, termsFor(30))).catch((error) => error);
  await first.close();

  const second = await shop.mcp(args);
  const sold = await second.call("accept_offer", { deal: offer.signing_sha256 });
  expect((await second.call("get_budget", {})).structuredContent.currencies.EUR.left_today).toBe("20.00");
  expect(JSON.stringify([first.tools, bought, sold])).not.toContain(shop.pem.split("\n")[1].slice(24));
});

test("agent, propose and mcp pass on CHIROGRAPH_TOKEN", async () => {
  const closed = await worldForTest({ env: { REQUIRE_TOKEN: "1" } });
  const site = { world: closed, registry: await serveDomainRegistry(closed.sandbox.keyHost) };
  onTestFinished(site.registry.close);
  const token = await new Tokens(closed.sql).add("customer", null);
  const [stranger, buyer, seller] = [{}, { CHIROGRAPH_TOKEN: token }, { CHIROGRAPH_TOKEN: token }].map(
    (settings) => desk(site, settings),
  );

  await seller.serve("true");
  expect(await stranger.propose(seller)).toMatchObject(failing(2, "token"));
  expect([(await buyer.propose(seller)).status, bundlesIn(seller.out).length]).toEqual([0, 2]);
  const submitAs = async ({ mcp }) => (await mcp([])).call("submit", { record: await closed.agreement() });
  expect([
    (await submitAs(stranger)).content[0].text,
    (await submitAs(buyer)).structuredContent.status,
  ]).toEqual([expect.stringContaining("unauthorized"), "pending_anchor"]);
});
