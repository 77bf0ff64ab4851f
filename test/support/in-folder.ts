import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { chirograph } from "./command.js";
import { folderForTest } from "./world.js";

/** Runs a command line in a new folder that holds these files. An object is written as JSON. */
export async function inFolder(files, line, options = {}) {
  const cwd = folderForTest();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(
      join(cwd, name),
      typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content),
    );
  }
  return Object.assign(await chirograph(line.split(" "), { cwd, ...options }), { cwd });
}
