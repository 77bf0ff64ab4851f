import { forwardTo } from "../../../src/sandbox/domains.js";
import { startWorld } from "../../support/world.js";

/** A world whose service records and measures as records.example, and answers on that domain. */
export async function startMeasuringWorld() {
  const world = await startWorld({ env: { RECORDER_DOMAIN: "records.example" } });
  world.sandbox.keyHost.routes.set("records.example", forwardTo(Number(new URL(world.url).port)));
  return world;
}
