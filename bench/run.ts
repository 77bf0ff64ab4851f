// npm run bench [-- NAME...]. docs/performance.md says what each measures.
import { availableParallelism, cpus } from "node:os";
import { audit } from "./audit.js";
import { deals } from "./deals.js";
import { bulk, connections, embedded, intake, parties, plain, postgresql } from "./intake.js";
import { CONNECTIONS } from "./load.js";
import { backups, check, checkpoints, exported, largeBackups } from "./operator.js";
import { wait } from "./quick-bundle.js";
import { type Rig, startRig } from "./rig.js";
import { memory, scale, sealing, storage } from "./scale.js";
import { start } from "./start.js";

const BENCHMARKS: Record<string, (rig: Rig) => Promise<void>> = {
  intake,
  plain,
  postgresql,
  connections,
  bulk,
  embedded,
  wait,
  audit,
  deals,
  parties,
  storage,
  sealing,
  scale,
  memory,
  start,
  checkpoints,
  export: exported,
  backups,
  "large-backups": largeBackups,
  check,
};
const names = process.argv.length > 2 ? process.argv.slice(2) : ["postgresql", "bulk", "wait", "audit"];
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
