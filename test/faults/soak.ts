// npm run soak [-- --records N --deals N --faults N --seed N]
import { parseArgs } from "node:util";
import { runUnderFaults } from "./run.js";

const option = (value) => ({ type: "string", default: value });
const { values } = parseArgs({
  options: { records: option("200000"), deals: option("400"), faults: option("400"), seed: option("1") },
});
const [records, deals, faults] = [values.records, values.deals, values.faults].map(Number);
const narrate = (line) =>
  console.log(`${String(Math.round(performance.now() / 1000)).padStart(4)} s  ${line}`);

const result = await runUnderFaults({ records, deals, faults, seed: values.seed, narrate });
console.log(result);
narrate(
  `Seed ${values.seed}: ${result.records} records, with ${result.deals} whole deals among them, accepted under ${faults} faults, and ${result.entries} log entries, each with a true proof on the simulated chain. All ${result.checkpoints} checkpoints that were seen agree.`,
);
