import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { type BuildOptions, build, type Plugin } from "esbuild";

/** The licences of the packages that a bundle copies must travel with it. */
function licencesOf(inputs: string[]): string {
  const folders = new Set(
    inputs.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []),
  );
  const licences = [...folders].map((folder) => {
    const read = (name: string) => readFileSync(join(folder, name), "utf8");
    const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
    const licence = file ? read(file) : `Licence: ${JSON.parse(read("package.json")).license}\n`;
    return `/* ${folder.split("node_modules/").at(-1)}\n\n${licence}*/\n`;
  });
  return licences.join("").replaceAll("\r", "");
}

async function bundle(entry: string, options: BuildOptions): Promise<string> {
  const { outputFiles, metafile } = await build({
    entryPoints: [entry],
    bundle: true,
    target: "es2023",
    ...options,
    write: false,
    metafile: true,
  });
  return outputFiles.map(({ text }) => text).join("") + licencesOf(Object.keys(metafile.inputs));
}

/** The one module that differs in a browser: WebCrypto in place of node:crypto. */
const webCrypto: Plugin = {
  name: "webcrypto",
  setup: (bundler) =>
    bundler.onResolve({ filter: /\/platform\.js$/ }, ({ path, resolveDir }) => ({
      path: join(resolveDir, path.replace(".js", ".browser.ts")),
    })),
};

export const bundleForBrowser = (entry: string, options: BuildOptions = {}): Promise<string> =>
  bundle(entry, { format: "esm", platform: "browser", plugins: [webCrypto], ...options });

const FOR_NODE = {
  format: "esm",
  platform: "node",
  mainFields: ["module", "main"],
  // The CommonJS packages in a bundle call `require` for Node's own modules.
  banner: { js: 'const require = process.getBuiltinModule("module").createRequire(import.meta.url);' },
} satisfies BuildOptions;

export const bundleForNode = (entry: string, options: BuildOptions): Promise<string> =>
  bundle(entry, { ...FOR_NODE, ...options });

/** These load native code, WebAssembly or scripts from their own folders. */
const NEVER_BUNDLED = ["@electric-sql/pglite", "libsql", "msgpackr-extract", "piscina", "sodium-native"];

/**
 * Writes the command and its threads. As hundreds of separate modules, loading them takes longer than most commands'
 * work. The main file holds `verify`, and is CommonJS, which starts quickest. What it imports later is in shared parts.
 */
export async function writeCommand(): Promise<void> {
  const threads = readdirSync("workers").filter((name) => name.endsWith("-thread.ts"));
  const parts = new Map(
    threads.map((name) => [`workers/${basename(name, ".ts")}`, resolve("workers", name)]),
  );
  const laterImportsStayApart: Plugin = {
    name: "later-imports",
    setup: (bundler) =>
      bundler.onResolve({ filter: /^\./ }, ({ path, resolveDir, kind }) => {
        if (kind !== "dynamic-import" || path === "./commands/verify.js") return undefined;
        const file = join(resolveDir, path);
        const part = `parts/${basename(dirname(file))}-${basename(file, ".js")}`;
        parts.set(`cli/${part}`, file);
        return { path: `./${part}.js`, external: true };
      }),
  };
  const main = await bundle("src/cli/main.ts", {
    format: "cjs",
    platform: "node",
    mainFields: FOR_NODE.mainFields,
    minifyWhitespace: true,
    plugins: [laterImportsStayApart],
    define: { PACKAGE_VERSION: JSON.stringify(JSON.parse(readFileSync("package.json", "utf8")).version) },
  });
  const { metafile } = await build({
    ...FOR_NODE,
    entryPoints: Object.fromEntries(parts),
    bundle: true,
    splitting: true,
    target: "es2023",
    external: NEVER_BUNDLED,
    outdir: "dist",
    chunkNames: "cli/parts/[name]-[hash]",
    metafile: true,
  });
  writeFileSync("dist/cli/parts/LICENSES.txt", licencesOf(Object.keys(metafile.inputs)));
  writeFileSync("dist/cli/main.cjs", main, { mode: 0o755 });
}
