import { join } from "node:path";
import { build, type Plugin } from "esbuild";

/** The one module that differs in a browser: WebCrypto in place of node:crypto. */
const webCrypto: Plugin = {
  name: "webcrypto",
  setup: (bundler) =>
    bundler.onResolve({ filter: /\/platform\.js$/ }, ({ path, resolveDir }) => ({
      path: join(resolveDir, path.replace(".js", ".browser.ts")),
    })),
};

export async function bundleForBrowser(
  entry: string,
  options: Parameters<typeof build>[0] = {},
): Promise<string> {
  const { outputFiles = [] } = await build({
    entryPoints: [entry],
    bundle: true,
    format: "esm",
    platform: "browser",
    target: "es2023",
    plugins: [webCrypto],
    ...options,
    write: false,
  });
  return outputFiles.map(({ text }) => text).join("");
}
