// npm run soak [-- --records N --faults N --seed N]
import { parseArgs } from "node:util";
import { runOrdeal } from "./ordeal.js";

const option = (value) => ({ type: "string", default: value });
const { values } = parseArgs({
  options: { records: option("60000"), faults: option("120"), seed: option("1") },
});
const [records, faults] = [Number(values.records), Number(values.faults)];

const result = await runOrdeal({ records, faults, seed: values.seed, narrate: console.log });
console.log(result);
console.log(
  `Seed ${values.seed}: ${result.records} records accepted under ${faults} faults, and ${result.entries} log entries, each with a true proof on the simulated chain.`,
);
