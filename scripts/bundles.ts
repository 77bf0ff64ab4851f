import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { type BuildOptions, build, type Plugin } from "esbuild";

/** The licences of the packages that a bundle copies must travel with it. */
function licencesOf(inputs: string[]): string {
  const folders = new Set(
    inputs.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []),
  );
  const licences = [...folders].map((folder) => {
    const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name)) ?? "LICENSE";
    return `/* ${folder.split("node_modules/").at(-1)}\n\n${readFileSync(join(folder, file), "utf8")}*/\n`;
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

/** The CommonJS packages in it call `require` for Node's own modules. */
export const bundleForNode = (entry: string, options: BuildOptions): Promise<string> =>
  bundle(entry, {
    format: "esm",
    platform: "node",
    mainFields: ["module", "main"],
    banner: { js: 'const require = process.getBuiltinModule("module").createRequire(import.meta.url);' },
    ...options,
  });

const otherCommandsStayApart: Plugin = {
  name: "other-commands",
  setup: (bundler) =>
    bundler.onResolve({ filter: /^\./ }, ({ path, resolveDir, kind }) =>
      kind === "dynamic-import" && path !== "./commands/verify.js"
        ? { path: join("..", relative(".", join(resolveDir, path))), external: true }
        : undefined,
    ),
};

/** main.ts and `verify` as one CommonJS file. As seventy ES modules, loading them takes longer than verifying. */
export const bundleCommand = (): Promise<string> =>
  bundle("src/cli/main.ts", {
    format: "cjs",
    platform: "node",
    mainFields: ["module", "main"],
    minifyWhitespace: true,
    plugins: [otherCommandsStayApart],
    define: { PACKAGE_VERSION: JSON.stringify(JSON.parse(readFileSync("package.json", "utf8")).version) },
  });
