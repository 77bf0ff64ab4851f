import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { policyFor, startWitnesses } from "../../src/sandbox/witness.js";
import { folderForTest } from "./world.js";

/** Three simulated witnesses, and the setting that makes a service use them. `rewrite` may change the policy. */
export async function witnessesForTest(rewrite = (policy) => policy) {
  const witnesses = await startWitnesses();
  onTestFinished(() => Promise.all(witnesses.map((witness) => witness.close())));
  const policy = rewrite(policyFor(witnesses));
  const WITNESS_POLICY_FILE = join(folderForTest(), "witness.policy");
  writeFileSync(WITNESS_POLICY_FILE, policy);
  return { witnesses, policy, env: { WITNESS_POLICY_FILE } };
}
