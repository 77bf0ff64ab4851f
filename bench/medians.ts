const RUNS = Number(process.env.RUNS ?? 5);

type Figures = Record<string, number>;

const shown = (value: number) => (value < 10 ? value.toFixed(2) : Math.round(value).toLocaleString("en"));

/** Runs the measures in turns, so that a drift in the machine's speed touches all alike, and prints each figure's median and range. */
export async function medians(
  title: string,
  measures: Record<string, () => Promise<Figures>>,
): Promise<void> {
  const results = new Map<string, Figures[]>(Object.keys(measures).map((name) => [name, []]));
  for (let run = 0; run < RUNS; run++) {
    // Each goes first in every other round, so that none always follows the same one.
    const order = run % 2 ? [...results].reverse() : results;
    for (const [name, runs] of order) runs.push(await measures[name]());
  }
  console.log(`${title}, medians of ${RUNS}:`);
  for (const [name, runs] of results) {
    const figures = Object.keys(runs[0]).map((figure) => {
      const values = runs.map((run) => run[figure]).sort((a, b) => a - b);
      return `${figure} ${shown(values[RUNS >> 1])} (${shown(values[0])}–${shown(values[RUNS - 1])})`;
    });
    console.log(`  ${name.padEnd(24)} ${figures.join("   ")}`);
  }
}

export const percentile = (values: number[], share: number): number =>
  values.toSorted((a, b) => a - b)[Math.floor(values.length * share)];
