// A shared machine's speed drifts by more than the differences we look for, so two services are measured in turns.
import { drive, type Exchange, eachOf } from "./load.js";
import { WARM_UP, whole } from "./rig.js";

const TURN = 2500;

interface Side {
  name: string;
  url: string;
  /** As many on both sides. The first are the warm-up. */
  exchanges: Exchange[];
}

export async function compare(what: string, sides: [base: Side, other: Side]): Promise<void> {
  const count = sides[0].exchanges.length;
  const seconds = [0, 0];
  for (let done = 0; done < count; done += TURN) {
    for (const [i, { url, exchanges }] of sides.entries()) {
      const turn = await drive(url, eachOf(exchanges.slice(done, done + TURN)));
      if (done >= WARM_UP) seconds[i] += turn.count / turn.perSecond;
    }
  }
  const rates = sides.map(({ name }, i) => `${name} ${whole((count - WARM_UP) / seconds[i])}/s`);
  console.log(`${what}: ${rates.join(", ")}, which is ${whole((100 * seconds[0]) / seconds[1])}%`);
}
