// Windows and musl, as far as they can be simulated here.
import { cpSync, existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { AUDITOR, examplePath, ROOT } from "../support/examples.js";
import { callsTo } from "../support/http.js";
import { until } from "../support/waiting.js";
import { siteForTest } from "../support/world.js";

const NODE_OPTIONS = `--require ${ROOT}test/support/like-windows.cjs`;

test("where folders cannot be synced and only SQLite has a native build, the embedded service and the commands work", async () => {
  // A first start also syncs the folder that it makes.
  const site = await siteForTest({ env: { NODE_OPTIONS, DATABASE_URL: "", REDIS_URL: "" } });
  rmSync(site.environment.DATA_DIR, { recursive: true, force: true });
  const service = site.spawn();
  const { get, post } = callsTo(await service.ready);
  expect((await post(await site.agreement(), "/agreement", { prefer: "wait=10" })).status).toBe(201);
  await until(() => existsSync(join(site.environment.DATA_DIR, "last-checkpoint")));
  expect((await get("/readyz")).status).toBe(200);
  await expect(site.spawn().ready).rejects.toThrow("in use by another chirograph process");

  for (const name of ["a", "b"])
    cpSync(examplePath("agreement/agreement.bundle.json"), join(site.folder, `evidence/${name}.bundle.json`));
  const { logKey, block } = AUDITOR;
  const audit = ["verify", "evidence", "--log-key", logKey, "--block", `${block.height}:${block.hash}`];
  expect(await site.command([...audit, "--csv", "audit.csv"])).toMatchObject({ status: 0 });
  expect([existsSync(join(site.folder, "audit.csv")), await service.stop()]).toEqual([true, 0]);
});
