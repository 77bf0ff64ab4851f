// The commands of a party that stay up, each in a process of its own. deal.test.ts has the others.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { COMMAND_FILE } from "../../src/sandbox/service-process.js";
import { Tokens } from "../../src/server/store/tokens.js";
import { dealWorldForFile } from "../agent/deal-world.js";
import { LIMITS, partyDesksIn } from "../agent/party-desk.js";
import { startProgram } from "../support/long-running.js";
import { bundlesIn, failureOf, partyForTest, termsFor } from "../support/parties.js";
import { until } from "../support/waiting.js";
import { folderForTest } from "../support/world.js";
import { failing } from "./desk.js";

// The service files only for its customers, so each filing shows that the command passed on CHIROGRAPH_TOKEN.
const world = dealWorldForFile({ REQUIRE_TOKEN: "1" });
const partyDesk = partyDesksIn(world);
let token;
beforeAll(async () => {
  token = await new Tokens(world.sql).add("customer", null);
});

/** A party's desk, with ways to start the commands that stay up. */
function desk() {
  const party = partyDesk({ CHIROGRAPH_TOKEN: token });
  const { cwd, flags } = party;
  const env = { ...party.env, PATH: process.env.PATH, HOME: cwd };
  party.write("limits.json", `\uFEFF${JSON.stringify(LIMITS, null, 2).replaceAll("\n", "\r\n")}`);
  const start = async (name, args, ready) => {
    const line = [COMMAND_FILE, name, ...flags.split(" "), ...args];
    const running = await startProgram(process.execPath, line, { cwd, env }, ready);
    onTestFinished(() => running.stop("SIGKILL"));
    return running;
  };
  return {
    ...party,
    mcpFlags: flags.replace(/ (key\.pem|out)/g, " ~/$1").split(" "),
    start,
    out: join(cwd, "out"),
    serve: (decide) => start("agent", ["--port", "0", "--decide", decide]),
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
  expect((await buyer.run(`verify out/${name} --log-key ${world.logKey} --online`)).status).toBe(0);
});

test("kill -9 of the proposer and then of the receiver ends in one filing, decided and counted once", async () => {
  const [buyer, seller] = [desk(), desk()];
  const decide = "echo asked >> asked; until [ -e go ]; do sleep 0.05; done";
  const agent = await seller.serve(decide);
  const order = `--to ${seller.domain} --role payer --terms terms.json --limits limits.json`;
  const proposer = await buyer.start("propose", order.split(" "), /^/);
  await until(() => existsSync(join(seller.cwd, "asked")));
  await proposer.stop("SIGKILL");
  seller.write("go", "");
  await until(() => agent.output.includes("Signed"));
  await agent.stop("SIGKILL");

  await seller.serve(decide);
  expect((await buyer.propose(seller, "--limits limits.json")).status).toBe(0);
  await until(() => bundlesIn(seller.out).length > 0);
  const { EUR } = (await buyer.deal("budget", "--limits limits.json --json")).json.currencies;
  expect([seller.read("asked"), bundlesIn(buyer.out), EUR.left_today]).toEqual([
    "asked\n",
    bundlesIn(seller.out),
    "60.00",
  ]);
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
  const [shop, other] = [desk(), await partyForTest(world, { token })];
  shop.write("limits.json", { ...LIMITS, roles: ["payer", "payee"] });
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
  const { offer } = await other.untilDeferred((signal) =>
    failureOf(other.propose(other.order(shop, termsFor(30)), { signal })),
  );
  await first.close();

  const second = await shop.mcp(args);
  const sold = await second.call("accept_offer", { deal: offer.signing_sha256 });
  expect((await second.call("get_budget", {})).structuredContent.currencies.EUR.left_today).toBe("20.00");
  expect(JSON.stringify([first.tools, bought, sold])).not.toContain(shop.pem.split("\n")[1].slice(24));
});

test("propose files nothing without the service's token", async () => {
  const seller = await partyForTest(world);
  expect(await partyDesk().propose(seller)).toMatchObject(failing(2, "token"));
});
