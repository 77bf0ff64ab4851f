// npm run pack: writes the tarballs of chirograph and of its two light packages to dist/packages/.
import { execSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import { build } from "esbuild";

const COMPILED = "dist/src";
const PLATFORM = "./core/base/platform";

const LIGHT_PACKAGES = [
  {
    name: "@chirograph/verify",
    description: "Checks agreements, Symbolon receipts, Chirograph bundles and OpenTimestamps proofs offline",
    readme: "docs/verify-package.md",
    entries: ["./verify/index.js"],
  },
  {
    name: "@chirograph/agent",
    description: "A party that strikes agreements within spending limits, with the client and the verifier",
    readme: "docs/agents.md",
    entries: ["./agent/index.js", "./client/index.js", "./verify/index.js"],
  },
];

/** The compiled modules that these load, in Node or in a browser, and the packages that they import. */
async function modulesLoadedBy(entries: string[]) {
  const { metafile } = await build({
    entryPoints: [...entries, `${PLATFORM}.browser.js`].map((entry) => join(COMPILED, entry)),
    bundle: true,
    packages: "external",
    platform: "node",
    format: "esm",
    outdir: "unused",
    write: false,
    metafile: true,
  });
  const imported = Object.values(metafile.inputs).flatMap(({ imports }) => imports.map(({ path }) => path));
  return { modules: Object.keys(metafile.inputs), imported };
}

/** The declarations that these need. Some are of modules that hold only types, and so are never loaded. */
function declarationsOf(entries: string[]): string[] {
  const declarationOf = (folder: string, module: string) => join(folder, module.replace(/\.js$/, ".d.ts"));
  const found = new Set(entries.map((entry) => declarationOf(COMPILED, entry)));
  for (const path of found)
    for (const [module] of readFileSync(path, "utf8").matchAll(/(?<=(?:from |import\()")\.[^"]+/g))
      found.add(declarationOf(dirname(path), module));
  return [...found];
}

async function layOut(
  { name, description, readme, entries }: (typeof LIGHT_PACKAGES)[number],
  folder: string,
) {
  const { modules, imported } = await modulesLoadedBy(entries);
  for (const path of [...modules, ...declarationsOf(entries)])
    cpSync(path, join(folder, relative(COMPILED, path)));
  for (const index of ["index.js", "index.d.ts"])
    writeFileSync(join(folder, index), entries.map((entry) => `export * from "${entry}";\n`).join(""));
  cpSync("LICENSE", join(folder, "LICENSE"));
  cpSync(readme, join(folder, "README.md"));

  const { version, license, type, engines, dependencies } = JSON.parse(readFileSync("package.json", "utf8"));
  const isImported = ([dependency]: [string, unknown]) =>
    imported.some((path) => `${path}/`.startsWith(`${dependency}/`));
  const manifest = {
    name,
    version,
    description,
    license,
    type,
    engines,
    types: "./index.d.ts",
    exports: { ".": { types: "./index.d.ts", default: "./index.js" }, "./package.json": "./package.json" },
    browser: { [`${PLATFORM}.js`]: `${PLATFORM}.browser.js` },
    dependencies: Object.fromEntries(Object.entries(dependencies).filter(isImported)),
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
