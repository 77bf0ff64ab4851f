// Who may import whom. CONTRIBUTING.md gives the same table.
import { readdirSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "./support/examples.js";

const PURE = ["core", "verify", "render"];
const PLUMBING = [...PURE, "net", "disk"];
const KEYLESS = [...PLUMBING, "client", "auditor", "issuer", "mcp"];
const EVERYTHING = [...KEYLESS, "agent", "server", "workers", "sandbox"];
const MAY_IMPORT = {
  core: [],
  verify: ["core"],
  render: ["core", "verify"],
  net: ["core"],
  disk: ["core"],
  client: PLUMBING,
  auditor: [...PLUMBING, "client"],
  issuer: [...PLUMBING, "client"],
  mcp: KEYLESS,
  agent: KEYLESS,
  server: KEYLESS,
  workers: [...KEYLESS, "server"],
  browser: PURE,
  sandbox: EVERYTHING,
  cli: EVERYTHING,
  // The package's entry point, directly under src/.
  entry: KEYLESS,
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
  expect(crossings).toContainEqual({ file: "src/index.ts", from: "entry", to: "verify" });
  expect(crossings.filter(({ from, to }) => !MAY_IMPORT[from].includes(to))).toEqual([]);
});

test("no route, page or command reaches into the store", () => {
  const users = imports
    .filter(({ file, target }) => join(dirname(file), target).startsWith("src/server/store/"))
    .map(({ file }) => file);
  expect(users).toContain("src/server/intake/intake.ts");
  expect(users.filter((file) => /^src\/(server\/(http|web)|cli)\//.test(file))).toEqual([]);
});

test("the pure folders and the browser page take nothing from Node outside the platform file", () => {
  const users = imports.filter(
    ({ file, target }) => [...PURE, "browser"].includes(layerOf(file)) && isBuiltin(target),
  );
  expect(users).toEqual([{ file: "src/core/base/platform.ts", target: "node:crypto" }]);
});
