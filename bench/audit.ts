import { equal } from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { writeBundle } from "../src/core/records/bundle.js";
import { COMMAND_FILE } from "../src/sandbox/service-process.js";
import { testLog } from "../test/support/bundles.js";
import { medians } from "./medians.js";
import { type Rig, withBound } from "./rig.js";

const BUNDLES = 10_000;
const PRINT_PEAK_MEMORY =
  'data:text/javascript,process.on("exit", () => console.error(process.resourceUsage().maxRSS))';

/** The whole command, from its start to its exit: on bundles that share no checkpoint and no block, and on batches. */
export async function audit(rig: Rig): Promise<void> {
  await auditBatches(rig, 1, "that share nothing");
  await auditBatches(rig, 50, "in batches of 50");
}

async function auditBatches(
  { agents, records, folder }: Rig,
  batchSize: number,
  sort: string,
): Promise<void> {
  const log = testLog(agents);
  const cwd = join(folder, `batches-of-${batchSize}`);
  mkdirSync(join(cwd, "evidence"), { recursive: true });
  for (let done = 0; done < BUNDLES; done += batchSize) {
    for (const bundle of await log.anchor(...Array.from({ length: batchSize }, () => records())))
      writeFileSync(join(cwd, "evidence", `${bundle.log.index}.bundle.json`), writeBundle(bundle));
  }
  writeFileSync(
    join(cwd, "blocks"),
    [...log.chain.headers].map(([height, { hash }]) => `${height}:${hash}\n`).join(""),
  );

  const args = ["verify", "evidence", "--log-key", log.logKey, "--blocks", "blocks", "--csv", "audit.csv"];
  const verify = async () => {
    const started = performance.now();
    const { status, stderr } = spawnSync(
      process.execPath,
      ["--import", PRINT_PEAK_MEMORY, COMMAND_FILE, ...args],
      {
        cwd,
        env: {},
        stdio: ["ignore", "ignore", "pipe"],
      },
    );
    equal(status, 0, String(stderr));
    return {
      perSecond: BUNDLES / ((performance.now() - started) / 1000),
      peak: Number(String(stderr).trim().split("\n").at(-1)) / 1024,
    };
  };
  await medians(`verify on 10,000 bundles ${sort}`, {
    async "this version"() {
      const { perSecond, peak, bound } = await withBound(verify);
      // The bound is for two signatures, and a bundle has three.
      return { "a second": perSecond, "of the bound": perSecond / ((bound * 2) / 3), MiB: peak };
    },
  });
}
