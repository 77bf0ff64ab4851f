// Who may import whom. docs/architecture.md draws the same rule.
import { readdirSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "./support/examples.js";

const SERVER = ["core", "disk", "net", "mcp", "server", "workers"];
const EVERYTHING = [...SERVER, "client", "agent", "sandbox"];
const MAY_IMPORT = {
  core: [],
  browser: ["core"],
  disk: ["core"],
  net: ["core"],
  mcp: ["core"],
  client: ["core", "net"],
  agent: ["core", "disk", "net", "client", "mcp"],
  server: SERVER,
  workers: SERVER,
  sandbox: EVERYTHING,
  cli: EVERYTHING,
  // The packages' entry points, directly under src/.
  entry: ["core", "net", "client"],
};

const layerOf = (path) => /^(?:src\/)?(\w+)\/(?<!^src\/)/.exec(path)?.[1] ?? "entry";

const imports = ["src", "workers"]
  .flatMap((folder) => readdirSync(ROOT + folder, { recursive: true }).map((name) => join(folder, name)))
  .filter((file) => file.endsWith(".ts"))
  .flatMap((file) =>
    [...readFileSync(ROOT + file, "utf8").matchAll(/(?:from |^import |import\()"([^"]+)"/gm)].map(
      ([, target]) => ({ file, target }),
    ),
  );

test("each folder imports only the folders that it may", () => {
  const crossings = imports
    .filter(({ target }) => target.startsWith("."))
    .map(({ file, target }) => ({ file, from: layerOf(file), to: layerOf(join(dirname(file), target)) }))
    .filter(({ from, to }) => from !== to);
  expect(crossings).toContainEqual({ file: "src/server/service.ts", from: "server", to: "workers" });
  expect(crossings.filter(({ from, to }) => !MAY_IMPORT[from].includes(to))).toEqual([]);
});

test("the core and the browser page take nothing from Node outside the platform file", () => {
  const users = imports.filter(
    ({ file, target }) => ["core", "browser"].includes(layerOf(file)) && isBuiltin(target),
  );
  expect(users).toEqual([{ file: "src/core/base/platform.ts", target: "node:crypto" }]);
});
