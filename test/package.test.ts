// The package as others install it. This needs the npm registry, or a cache that `npm ci` has filled.
import { cpSync, existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import * as library from "../src/index.js";
import { run } from "./support/command.js";
import { ROOT } from "./support/examples.js";
import { folderForTest } from "./support/world.js";

const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(package|lifecycle|config_local_prefix)/.test(name)),
);

async function shell(cwd, script) {
  const { status, stdout, stderr } = await run("bash", ["-ec", script], { cwd, env });
  expect(status, stdout + stderr).toBe(0);
  return stdout;
}

/** A copy of the working tree, since packing rebuilds dist/, which other tests are running. */
function checkout() {
  const folder = folderForTest();
  for (const name of readdirSync(ROOT).filter(
    (each) => ![".git", "node_modules", "dist", "data"].includes(each),
  )) {
    cpSync(join(ROOT, name), join(folder, name), { recursive: true });
  }
  return folder;
}

const SOURCES = {
  async "npm pack"(folder) {
    await shell(folder, `ln -s "${ROOT}node_modules" . && npm pack --silent`);
    return join(
      folder,
      readdirSync(folder).find((name) => name.endsWith(".tgz")),
    );
  },
  async "a git URL"(folder) {
    await shell(
      folder,
      "git init -q && git add -A && git -c user.name=test -c user.email=test@example.invalid commit -qm test",
    );
    return `git+file://${folder}`;
  },
};

test.each(Object.keys(SOURCES))(
  "installed from %s, the demo runs and the library has its types",
  { timeout: 900_000 },
  async (source) => {
    const project = folderForTest();
    writeFileSync(join(project, "package.json"), '{"type":"module"}');
    writeFileSync(
      join(project, "use.ts"),
      `import { type Report, verifyAgreement } from "chirograph";
    const report: Report = await verifyAgreement("{}");
    // @ts-expect-error A verdict is one of three words.
    const wrong: "maybe" = report.verdict;
    console.log(wrong);`,
    );
    await shell(
      project,
      `npm install --prefer-offline --no-audit --no-fund "${await SOURCES[source](checkout())}"`,
    );
    const story = await shell(project, "npx --no chirograph demo");
    expect(story).toMatch(/simulated.*one_sided.*waiting_for_key.*anchored.*service is stopped.*time +ok/s);
    expect(existsSync(join(project, "chirograph-demo/agreement.json.ots"))).toBe(true);
    expect(await shell(project, story.trim().split("\n").at(-1))).toContain("all four checks hold");
    expect(
      await shell(
        project,
        `"${ROOT}node_modules/.bin/tsc" --strict --module nodenext --target es2023 use.ts && node use.js`,
      ),
    ).toBe("refused\n");
  },
);

test("the library exports what it has promised, and no more", () => {
  expect(Object.keys(library).sort().join(" ")).toBe(
    "ChirographClient InputError RefusedError ServiceError Unreachable addIssuerKey appendEvent draftAgreement generatePrivateKey " +
      "issueReceipt keyDocument signAgreement signerFromPem termsDigest verifyAgreement verifyBundle verifyReceipt",
  );
});
