import { setTimeout as sleep } from "node:timers/promises";

/** Polls until `probe` gives something. The limit only keeps a broken build from hanging. */
export async function until(probe, what = String(probe), seconds = 60) {
  let last: unknown;
  for (const deadline = Date.now() + seconds * 1000; Date.now() < deadline; await sleep(40)) {
    try {
      const found = await probe();
      if (found) return found;
    } catch (error) {
      last = error;
    }
  }
  throw new Error(`Gave up waiting for ${what}`, { cause: last });
}
