import { LRUCache } from "lru-cache";

interface MemoizeOptions<Args extends unknown[]> {
  /** Calls with the same key share an answer. The key is the first argument by default. */
  key?: (...args: Args) => string | number;
  /** The most answers to keep. The least recently used goes first. */
  max?: number;
  /** How long an answer is kept, from when it was asked for. There is no limit by default. */
  seconds?: number;
  /**
   * What is kept once a call has ended: `results` (the default), `failures too` for one run of a command, or
   * `nothing`, so that only simultaneous calls share an answer.
   */
  keep?: "results" | "failures too" | "nothing";
}

/** Remembers the answers of an asynchronous function. Simultaneous calls with one key share one call of `load`. */
export function memoize<Args extends unknown[], Answer>(
  load: (...args: Args) => Promise<Answer>,
  { key, max = 10_000, seconds, keep = "results" }: MemoizeOptions<Args> = {},
): (...args: Args) => Promise<Answer> {
  // With `max`, the cache would allocate all its room at once.
  const answers = new LRUCache<string | number, Promise<Answer>>({
    maxSize: max,
    sizeCalculation: () => 1,
    ttl: seconds && Math.ceil(seconds * 1000),
    ttlResolution: 0,
  });
  return (...args) => {
    const name = key ? key(...args) : keyOf(args[0]);
    const known = answers.get(name);
    if (known) return known;
    const answer = load(...args);
    answers.set(name, answer);
    const forgetIf = (isUnwanted: boolean) => () => {
      if (isUnwanted && answers.peek(name) === answer) answers.delete(name);
    };
    answer.then(forgetIf(keep === "nothing"), forgetIf(keep !== "failures too"));
    return answer;
  };
}

const keyOf = (argument: unknown) =>
  typeof argument === "string" || typeof argument === "number" ? argument : (JSON.stringify(argument) ?? "");
