import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../../", import.meta.url));
export const examplePath = (name) => `${ROOT}examples/${name}`;
export const example = (name) => readFileSync(examplePath(name), "utf8");

const { log_key: logKey, block } = JSON.parse(example("agreement/auditor.json"));
/** What an auditor of the example bundle would have looked up. */
export const AUDITOR = { logKey, block: { height: block.height, hash: block.hash } };
