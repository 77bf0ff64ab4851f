// The package as others install it. This needs the npm registry, or a cache that `npm ci` has filled.
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";
import { afterAll, expect, onTestFinished, test } from "vitest";
import * as library from "../src/index.js";
import { serveDomainRegistry } from "../src/sandbox/domains.js";
import { NODE, runScript } from "./cli/reader.js";
import { launchChromium } from "./support/browser.js";
import { AUDITOR, example, ROOT } from "./support/examples.js";
import { call } from "./support/http.js";
import { SHORT_LIVED, startProgram } from "./support/long-running.js";
import { lacks } from "./support/programs.js";
import { newFolder, removeFolder } from "./support/servers.js";
import { folderForTest, forTest, worldForTest } from "./support/world.js";

const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(package|lifecycle|config_local_prefix)/.test(name)),
);

const shell = (cwd, script) => runScript(script, { cwd, env });

/** A copy of the working tree that packs what is built already. A new build would replace files that other tests run. */
function checkout(folder) {
  for (const name of readdirSync(ROOT))
    if (![".git", "node_modules", "data", "test"].includes(name))
      cpSync(join(ROOT, name), join(folder, name), { recursive: true });
  rmSync(join(folder, "dist/packages"), { recursive: true, force: true });
  const manifest = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  expect(manifest.scripts.prepare).toBe("npm run build");
  manifest.scripts.build = "true";
  writeFileSync(join(folder, "package.json"), JSON.stringify(manifest));
  return folder;
}

const { version } = JSON.parse(readFileSync(`${ROOT}package.json`, "utf8"));
const packed = newFolder();
afterAll(() => removeFolder(packed));

async function packages() {
  const folder = join(packed, "dist/packages");
  if (!existsSync(folder)) await shell(checkout(packed), `ln -s "${ROOT}node_modules" . && npm run pack`);
  return folder;
}

async function projectWith(source, { isLocked = false } = {}) {
  const project = folderForTest();
  // With the versions at hand, npm need not read each package's history. It still drops all that the tarball does not need.
  if (isLocked) cpSync(`${ROOT}package-lock.json`, join(project, "package-lock.json"));
  writeFileSync(join(project, "package.json"), '{"type":"module"}');
  await shell(project, `npm install --prefer-offline --no-audit --no-fund "${source}"`);
  return project;
}

const TSC = `"${ROOT}node_modules/.bin/tsc" --strict --module nodenext --target es2023`;

/** Runs `demo --keep`, sees that its service stays up until it is interrupted, and gives its output. */
async function keptDemoIn(cwd) {
  const args = [...SHORT_LIVED, "node_modules/.bin/chirograph", "demo", "--keep"];
  const demo = await startProgram(process.execPath, args, { cwd, env }, /\/receipt\/\w+\n/);
  onTestFinished(() => demo.stop());
  const [link] = /\S+\/receipt\/\w+/.exec(demo.output);
  expect((await call(link, { headers: { accept: "text/html" } })).text).toContain("Commitment receipt");
  expect(await demo.stop("SIGINT")).toBe(0);
  await expect(call(link)).rejects.toThrow();
  return demo.output;
}

test("installed from its tarball, the demo runs and the library has its types", {
  timeout: 900_000,
}, async () => {
  const project = await projectWith(join(await packages(), `chirograph-${version}.tgz`), { isLocked: true });
  expect(existsSync(join(project, "node_modules/tsx"))).toBe(false);
  writeFileSync(
    join(project, "use.ts"),
    `import { type Report, verifyAgreement } from "chirograph";
    const report: Report = await verifyAgreement("{}");
    // @ts-expect-error A verdict is one of three words.
    const wrong: "maybe" = report.verdict;
    console.log(wrong);`,
  );
  expect(existsSync(join(project, "node_modules/chirograph/docs/agents.md"))).toBe(true);
  expect(
    await shell(
      project,
      `node -e 'import("chirograph/agent").then((agent) => console.log(Object.keys(agent).length > 0))'`,
    ),
  ).toBe("true\n");
  const story = await keptDemoIn(project);
  expect(story).toMatch(/simulated.*one_sided.*waiting_for_key.*anchored.*time +ok/s);
  expect(story).toMatch(/counter-offer.*agreement_id_used.*deal +ok.*word of the measurer ratings\.example/s);
  const [, timeline] = /## One file for a dispute.*?```text\n(.*?)```/s.exec(
    readFileSync(`${ROOT}README.md`, "utf8"),
  );
  // The order of the two parties' names is that of the record.
  for (const line of timeline.trimEnd().split("\n"))
    expect(story.replace(/ +/g, " ")).toContain(line.replace(/.* and \S+example /, "").replace(/ +/g, " "));
  // The service has stopped, so the commands that the demo suggests need none.
  const [verifyDeal, verifyBundle] = story.match(/npx chirograph verify .*/g);
  await shell(project, verifyDeal);
  expect(existsSync(join(project, "chirograph-demo/agreement.json.ots"))).toBe(true);
  // Otherwise the two could name different blocks, of which only the deal file's are looked up.
  const saved = (ending) => JSON.parse(readFileSync(join(project, `chirograph-demo/agreement.${ending}`)));
  expect(saved("bundle.json")).toEqual(saved("deal.json").bundles[0]);
  expect(await shell(project, verifyBundle)).toContain("all four checks hold");
  expect(await shell(project, `${TSC} use.ts && node use.js`)).toBe("refused\n");
});

test.skipIf(lacks("chromium"))(
  "@chirograph/verify is small, has no native code or scripts, and works in Node and in a browser",
  { timeout: 900_000 },
  async () => {
    const project = await projectWith(join(await packages(), `chirograph-verify-${version}.tgz`));
    expect(Number.parseInt(await shell(project, "du -sk node_modules"), 10)).toBeLessThan(8000);
    expect(await shell(project, "find node_modules -name '*.node' -o -name '*.wasm'")).toBe("");
    expect(readFileSync(join(project, "package-lock.json"), "utf8")).not.toContain("hasInstallScript");

    writeFileSync(
      join(project, "use.ts"),
      `import { type Block, type Check, type RefusalCode, readOts, verifyAgreement, verifyBundle, verifyReceipt } from "@chirograph/verify";
    const bundle = ${JSON.stringify(example("agreement/agreement.bundle.json"))};
    const report = await verifyBundle(bundle, ${JSON.stringify(AUDITOR)});
    const [time, block]: [Check, Block | null] = [report.checks.time, report.block];
    const code: RefusalCode = (await verifyAgreement("{")).refusals[0].code;
    const proof = readOts(Uint8Array.from(atob(JSON.parse(bundle).ots), (letter) => letter.charCodeAt(0)));
    console.log([report.verdict, time.result, block?.height, code, (await verifyReceipt("{}")).verdict, proof.file_hash].join(" "));`,
    );
    const expected = `ok ok ${AUDITOR.block.height} bad_json invalid sha256`;
    expect(await shell(project, `${TSC} use.ts && node use.js`)).toBe(`${expected}\n`);

    const { outputFiles } = await build({
      entryPoints: [join(project, "use.js")],
      bundle: true,
      format: "esm",
      platform: "browser",
      write: false,
    });
    writeFileSync(join(project, "page.html"), `<script type="module">${outputFiles[0].text}</script>`);
    const browser = await launchChromium();
    try {
      const page = await browser.newPage();
      const [said] = await Promise.all([
        page.waitForEvent("console"),
        page.goto(pathToFileURL(join(project, "page.html")).href),
      ]);
      expect(said.text()).toBe(expected);
    } finally {
      await browser.close();
    }
  },
);

test("@chirograph/agent is under 45 MB, has no server code and nothing to compile, and strikes a deal", async () => {
  const project = await projectWith(join(await packages(), `chirograph-agent-${version}.tgz`));
  expect(Number.parseInt(await shell(project, "du -sk node_modules"), 10) * 1024).toBeLessThan(45e6);
  expect(readFileSync(join(project, "package-lock.json"), "utf8")).not.toContain("hasInstallScript");
  expect(readFileSync(join(project, "node_modules/@chirograph/agent/index.js"), "utf8")).not.toMatch(
    /src\/server\/|pglite|bullmq/,
  );

  // The README's two agents, as TypeScript.
  for (const name of ["seller", "buyer"])
    writeFileSync(
      join(project, `${name}.ts`),
      example(`${name}.js`).replace(/"chirograph(\/agent)?"/g, '"@chirograph/agent"'),
    );
  await shell(project, `${TSC} --types node --typeRoots "${ROOT}node_modules/@types" seller.ts buyer.ts`);
  const { url, sandbox } = await worldForTest();
  const registry = await forTest(serveDomainRegistry(sandbox.keyHost));
  const options = {
    cwd: project,
    env: {
      PATH: env.PATH,
      ...sandbox.environment,
      CHIROGRAPH_URL: url,
      CHIROGRAPH_SANDBOX: registry.url,
    },
  };
  const seller = await startProgram(process.execPath, [...SHORT_LIVED, "seller.js"], options);
  onTestFinished(() => seller.stop());
  const mining = setInterval(sandbox.mine, 200);
  onTestFinished(() => clearInterval(mining));
  const said = await runScript(`${NODE} buyer.js`, options);
  expect(said).toMatch(/^ok: .*bundle\.json/m);
});

test("the library still exports every name that an earlier release did", () => {
  const released =
    "ChirographClient InputError RefusedError ServiceError Unreachable WebhookReceiver addIssuerKey appendEvent " +
    "confirmBlock draftAgreement fetchPartyKey generatePrivateKey issueReceipt keyDocument readDraft readOts " +
    "signAgreement signerFromPem termsDigest verifyAgreement verifyBundle verifyOts verifyReceipt";
  expect(Object.keys(library)).toEqual(expect.arrayContaining(released.split(" ")));
});

test("every error has a code", async () => {
  expect(new library.Unreachable("No answer.")).toBeInstanceOf(library.ChirographError);
  expect(() => library.signerFromPem("no key")).toThrow(expect.objectContaining({ code: "bad_key" }));
  await expect(library.signAgreement("{", {})).rejects.toMatchObject({
    name: "RefusedError",
    code: "refused",
  });
});
