// npm run bench [-- NAME...]. docs/performance.md says what each measures.
import { availableParallelism, cpus } from "node:os";
import { embedded, parties, plain, postgresql } from "./intake.js";
import { CONNECTIONS } from "./load.js";
import { type Rig, startRig } from "./rig.js";
import { memory, scale, sealing, storage } from "./scale.js";
import { start } from "./start.js";

const BENCHMARKS: Record<string, (rig: Rig) => Promise<void>> = {
  plain,
  postgresql,
  embedded,
  parties,
  storage,
  sealing,
  scale,
  memory,
  start,
};
const names = process.argv.length > 2 ? process.argv.slice(2) : ["plain", "postgresql", "embedded"];
if (!names.every((name) => name in BENCHMARKS)) {
  console.error(`The benchmarks are: ${Object.keys(BENCHMARKS).join(" ")}`);
  process.exit(2);
}

console.log(
  `${availableParallelism()} cores of ${cpus()[0]?.model}, Node ${process.version}, ${CONNECTIONS} connections`,
);
const rig = await startRig();
try {
  for (const name of names) await BENCHMARKS[name](rig);
} finally {
  await rig.close();
}
