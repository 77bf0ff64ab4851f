// A shared machine's speed drifts by more than the differences we look for, so two services are measured in turns.
import { CONNECTIONS, drive, type Exchange, eachOf } from "./load.js";
import { processorTime, WARM_UP, whole } from "./rig.js";

interface Side {
  name: string;
  url: string;
  /** The service's process, if its processor time is wanted. */
  pid?: number;
  /** As many on both sides. The first are the warm-up. */
  exchanges: Exchange[];
}

/** `turn` is in records, of which each request has `perRequest`. */
export async function compare(
  what: string,
  sides: [base: Side, other: Side],
  { turn = 1000, perRequest = 1, connections = CONNECTIONS } = {},
): Promise<void> {
  const count = sides[0].exchanges.length * perRequest;
  const microseconds = () => sides.map(({ pid }) => 1000 * ((pid && processorTime(pid)) ?? 0));
  /** Gives the seconds that each side took for these records. */
  const takeTurns = async (from: number, to: number) => {
    const seconds = [0, 0];
    for (let done = from; done < to; done += turn) {
      const end = Math.min(done + turn, to);
      // Each goes first in every other round, since the second pays for what the first left to its jobs.
      for (const i of Math.floor(done / turn) % 2 ? [1, 0] : [0, 1]) {
        const exchanges = sides[i].exchanges.slice(done / perRequest, end / perRequest);
        const { perSecond } = await drive(sides[i].url, eachOf(exchanges), connections);
        seconds[i] += exchanges.length / perSecond;
      }
    }
    return seconds;
  };
  await takeTurns(0, WARM_UP);
  const warm = microseconds();
  const seconds = await takeTurns(WARM_UP, count);
  const print = (figure: string, values: number[]) => {
    const both = sides.map(({ name }, i) => `${name} ${whole(values[i])}`).join(", ");
    console.log(`${what}, ${figure}: ${both}, which is ${whole((100 * values[1]) / values[0])}%`);
  };
  print(
    "a second",
    seconds.map((time) => (count - WARM_UP) / time),
  );
  const each = microseconds().map((time, i) => (time - warm[i]) / (count - WARM_UP));
  if (each[0] > 0) print("µs of the service's processor time for each", each);
}
