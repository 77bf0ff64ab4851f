// npm run pack: writes the tarballs of chirograph and of its two light packages to dist/packages/.
import { execSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, relative, resolve } from "node:path";
import { bundleForBrowser, bundleForNode } from "./bundles.js";

const COMPILED = "dist/src";

const LIGHT_PACKAGES = [
  {
    name: "@chirograph/verify",
    description: "Checks agreements, Symbolon receipts, Chirograph bundles and OpenTimestamps proofs offline",
    readme: "docs/verify-package.md",
    entries: ["./verify/index.js"],
    drivers: [],
    runsInBrowsers: true,
  },
  {
    name: "@chirograph/agent",
    description: "A party that strikes agreements within spending limits, with the client and the verifier",
    readme: "docs/agents.md",
    entries: ["./agent/index.js", "./client/index.js", "./verify/index.js"],
    drivers: ["libsql", "postgres"],
    runsInBrowsers: false,
  },
];

/** The declaration files that these entries need, and the packages that those import. */
function declarationsOf(entries: string[]) {
  const declarationOf = (folder: string, module: string) => join(folder, module.replace(/\.js$/, ".d.ts"));
  const files = new Set(entries.map((entry) => declarationOf(COMPILED, entry)));
  const packages = new Set<string>();
  for (const file of files)
    for (const [module] of readFileSync(file, "utf8").matchAll(/(?<=(?:from |import\()")[^"]+/g))
      if (module.startsWith(".")) files.add(declarationOf(dirname(file), module));
      else packages.add(module.split("/", module.startsWith("@") ? 2 : 1).join("/"));
  return { files, packages };
}

/**
 * The code is bundled, unminified, because most of what its dependencies install is never loaded. A dependency stays
 * one if it is a database driver, or if the types name it.
 */
async function layOut(light: (typeof LIGHT_PACKAGES)[number], folder: string): Promise<void> {
  const { name, description, readme, entries, drivers, runsInBrowsers } = light;
  const { version, license, type, engines, dependencies } = JSON.parse(readFileSync("package.json", "utf8"));
  const { files, packages } = declarationsOf(entries);
  const external = [...packages, ...drivers].filter((each) => each in dependencies).sort();
  const exportsOf = (modules: string[]) =>
    modules.map((module) => `export * from ${JSON.stringify(module)};\n`).join("");

  for (const file of files) cpSync(file, join(folder, relative(COMPILED, file)));
  cpSync("LICENSE", join(folder, "LICENSE"));
  cpSync(readme, join(folder, "README.md"));
  writeFileSync(join(folder, "index.d.ts"), exportsOf(entries));

  const entry = join(scratch, "entry.js");
  writeFileSync(entry, exportsOf(entries.map((module) => resolve("src", module))));
  writeFileSync(join(folder, "index.js"), await bundleForNode(entry, { external }));
  if (runsInBrowsers) writeFileSync(join(folder, "browser.js"), await bundleForBrowser(entry, { external }));

  const conditions = {
    types: "./index.d.ts",
    ...(runsInBrowsers && { browser: "./browser.js" }),
    default: "./index.js",
  };
  const manifest = {
    name,
    version,
    description,
    license,
    type,
    engines,
    types: conditions.types,
    exports: { ".": conditions, "./package.json": "./package.json" },
    dependencies: Object.fromEntries(external.map((each) => [each, dependencies[each]])),
  };
  writeFileSync(join(folder, "package.json"), `${JSON.stringify(manifest, null, 2)}\n`);
}

const scratch = mkdtempSync(join(tmpdir(), "chirograph-pack-"));
const tarballs = join(scratch, "tarballs");
const pack = (cwd: string) =>
  execSync(`npm pack --silent --pack-destination "${tarballs}"`, { cwd, stdio: "inherit" });
try {
  mkdirSync(tarballs);
  // Packing builds dist/ anew, so the tarballs go there only afterwards.
  pack(".");
  for (const light of LIGHT_PACKAGES) {
    const folder = join(scratch, light.name);
    await layOut(light, folder);
    pack(folder);
  }
  cpSync(tarballs, "dist/packages", { recursive: true });
} finally {
  rmSync(scratch, { recursive: true });
}
