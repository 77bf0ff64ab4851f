interface Waiting<In, Out> {
  input: In;
  resolve(output: Out): void;
  reject(error: unknown): void;
}

const GROUP_SIZE = 128;

/**
 * Turns calls that arrive together into one statement or commit, with one in flight at a time. No call waits
 * for others: a group is the calls made while the last one ran. `weigh` counts a large input as several.
 */
export function grouped<In, Out>(
  run: (inputs: In[]) => Promise<Out[]>,
  weigh: (input: In) => number = () => 1,
): (input: In) => Promise<Out> {
  const queue: Waiting<In, Out>[] = [];
  let isRunning = false;

  async function drain(): Promise<void> {
    while (queue.length > 0) {
      let weight = 0;
      const last = queue.findIndex(({ input }) => {
        weight += weigh(input);
        return weight >= GROUP_SIZE;
      });
      const group = queue.splice(0, last < 0 ? queue.length : last + 1);
      try {
        const outputs = await run(group.map(({ input }) => input));
        for (const [i, output] of outputs.entries()) group[i]?.resolve(output);
      } catch (error) {
        // The queued calls fail too. Otherwise each group would wait out its own time-out after the last.
        for (const { reject } of [...group, ...queue.splice(0)]) reject(error);
      }
    }
    isRunning = false;
  }

  return (input) =>
    new Promise((resolve, reject) => {
      queue.push({ input, resolve, reject });
      if (!isRunning) setImmediate(drain);
      isRunning = true;
    });
}

/** Grouped reads by key. */
export function groupedLookUp<Key, Row>(
  select: (keys: Key[]) => Promise<readonly Row[]>,
  keyOf: (row: Row) => Key,
): (key: Key) => Promise<Row | undefined> {
  return grouped(async (keys: Key[]) => {
    const rows = new Map((await select([...new Set(keys)])).map((row) => [keyOf(row), row]));
    return keys.map((key) => rows.get(key));
  });
}
