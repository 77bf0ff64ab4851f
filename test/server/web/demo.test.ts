import { expect, onTestFinished, test } from "vitest";
import { COMMAND_FILE, spawnService } from "../../../src/sandbox/service-process.js";
import { call } from "../../support/http.js";
import { SHORT_LIVED } from "../../support/long-running.js";
import { until } from "../../support/waiting.js";
import { folderForTest } from "../../support/world.js";

test("demo --keep leaves the service up with its records, until it is interrupted", async () => {
  const demo = spawnService(["demo", "--keep", "--out", folderForTest()], {}, COMMAND_FILE, SHORT_LIVED);
  onTestFinished(() => demo.stop());
  const link = await until(
    () => demo.output.find((line) => line.includes("/receipt/")),
    "the demo's links",
    200,
  );
  expect((await call(link.trim(), { headers: { accept: "text/html" } })).text).toContain(
    "Commitment receipt",
  );
  expect(await demo.stop("SIGINT")).toBe(0);
  await expect(call(link.trim())).rejects.toThrow();
});
