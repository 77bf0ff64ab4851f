import { equal } from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { medians, percentile } from "./medians.js";
import type { Deployment, Rig } from "./rig.js";

const [PER_SECOND, SECONDS] = [200, 15];

/** Sent on a timetable, whatever the answers do, and timed from the moment at which each was due. */
async function fileAndWait(url: string, [first, ...records]: string[]) {
  // The parties' keys are fetched before the timetable starts.
  equal((await fetch(`${url}/agreement`, { method: "POST", body: first })).status, 201);
  const started = performance.now();
  const waits: Promise<number>[] = [];
  for (const [index, body] of records.entries()) {
    const due = started + (index * 1000) / PER_SECOND;
    if (due > performance.now()) await sleep(due - performance.now());
    const answer = fetch(`${url}/agreement`, { method: "POST", body, headers: { prefer: "wait=10" } });
    waits.push(
      answer.then(async (response) => {
        const answer = await response.json();
        equal(answer.bundle?.record, body, `No bundle: ${response.status} ${answer.why ?? answer.status}`);
        return (performance.now() - due) / 1000;
      }),
    );
    // A failure is thrown below. Unhandled, it would end the run and leave its servers behind.
    waits[index].catch(() => {});
  }
  const seconds = await Promise.all(waits);
  return { "median, s": percentile(seconds, 0.5), "p99, s": percentile(seconds, 0.99) };
}

export async function wait(rig: Rig): Promise<void> {
  const measure =
    (
      kind: "postgresql" | "embedded",
      serve: (
        deployment: Deployment,
        work: (url: string) => ReturnType<typeof fileAndWait>,
      ) => ReturnType<typeof fileAndWait>,
    ) =>
    async () => {
      const records = Array.from({ length: PER_SECOND * SECONDS }, rig.records);
      const deployment = await rig.deployment(kind, { settings: { BATCH_SECONDS: "", UPGRADE_SECONDS: "" } });
      return serve(deployment, (url) => fileAndWait(url, records));
    };
  await medians(`POST to bundle, at ${PER_SECOND} records a second`, {
    embedded: measure("embedded", ({ running }, work) => running(["serve"], work)),
    "a separate worker": measure("postgresql", ({ running }, work) =>
      running(["serve", "--no-workers"], (url) => running(["worker"], () => work(url))),
    ),
  });
}
