// npm run pack: writes the tarballs of chirograph and @chirograph/verify to dist/packages/.
import { execSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import { build } from "esbuild";

const PLATFORM = "./core/base/platform";

/** The compiled modules that the verifier loads, in Node or in a browser, and the packages that they import. */
async function verifierParts() {
  const { metafile } = await build({
    entryPoints: ["dist/src/verify/index.js", `dist/src/${PLATFORM}.browser.js`],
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

async function layOutVerifier(folder: string): Promise<void> {
  const { modules, imported } = await verifierParts();
  const types = readdirSync("dist/src", { recursive: true, encoding: "utf8" }).filter((name) =>
    /^(core|verify|render)\b.*\.d\.ts$/.test(name),
  );
  for (const path of [...modules, ...types.map((name) => join("dist/src", name))])
    cpSync(path, join(folder, relative("dist/src", path)));
  cpSync("LICENSE", join(folder, "LICENSE"));
  cpSync("docs/verify-package.md", join(folder, "README.md"));

  const { version, license, type, engines, dependencies } = JSON.parse(readFileSync("package.json", "utf8"));
  const isImported = ([name]: [string, unknown]) =>
    imported.some((path) => `${path}/`.startsWith(`${name}/`));
  const manifest = {
    name: "@chirograph/verify",
    version,
    description: "Checks agreements, Symbolon receipts, Chirograph bundles and OpenTimestamps proofs offline",
    license,
    type,
    engines,
    types: "./verify/index.d.ts",
    exports: {
      ".": { types: "./verify/index.d.ts", default: "./verify/index.js" },
      "./package.json": "./package.json",
    },
    browser: { [`${PLATFORM}.js`]: `${PLATFORM}.browser.js` },
    dependencies: Object.fromEntries(Object.entries(dependencies).filter(isImported)),
  };
  writeFileSync(join(folder, "package.json"), `${JSON.stringify(manifest, null, 2)}\n`);
}

const scratch = mkdtempSync(join(tmpdir(), "chirograph-pack-"));
const [tarballs, verifier] = [join(scratch, "tarballs"), join(scratch, "verify")];
const pack = (cwd: string) =>
  execSync(`npm pack --silent --pack-destination "${tarballs}"`, { cwd, stdio: "inherit" });
try {
  mkdirSync(tarballs);
  // Packing builds dist/ anew, so the tarballs go there only afterwards.
  pack(".");
  await layOutVerifier(verifier);
  pack(verifier);
  cpSync(tarballs, "dist/packages", { recursive: true });
} finally {
  rmSync(scratch, { recursive: true });
}
