import { setTimeout as sleep } from "node:timers/promises";

/** Polls until `probe` gives something. The limit only keeps a broken build from hanging. */
export async function until(probe, what = String(probe), seconds = 60) {
  let last: unknown;
  const started = Date.now();
  // Each probe takes processor time from what it waits for, so a long wait asks less often.
  const pause = () => sleep(Math.min(20 + (Date.now() - started) / 10, 250));
  for (; Date.now() < started + seconds * 1000; await pause()) {
    try {
      const found = await probe();
      if (found) return found;
    } catch (error) {
      last = error;
    }
  }
  throw new Error(`Gave up waiting for ${what}`, { cause: last });
}
