// The four checks of docs/proofs.md. Each is a function of the bundle, the auditor's inputs and the checks before it.

import { failingOnBadInput } from "../core/base/checks.js";
import { checkDomains, type DomainsCheck } from "./domains.js";
import type { AuditorInputs } from "./inputs.js";
import { checkLog } from "./log.js";
import type { BundleParts } from "./parts.js";
import { checkSignatures, type SignaturesCheck } from "./signatures.js";
import { checkTime, type TimeCheck } from "./time.js";
import type { WitnessCheck } from "./witnesses.js";

export const CHECK_NAMES = ["signatures", "log", "domains", "time"] as const;
export type CheckName = (typeof CHECK_NAMES)[number];

export async function checkBundle(parts: BundleParts, inputs: AuditorInputs) {
  const signatures: SignaturesCheck = await failingOnBadInput(() => checkSignatures(parts, inputs));
  const time: TimeCheck = await failingOnBadInput(() => checkTime(parts, inputs));
  const log: WitnessCheck = await failingOnBadInput(() => checkLog(parts, inputs, time));
  const domains: DomainsCheck = await failingOnBadInput(() =>
    checkDomains(parts, inputs, { signatures, log, time }),
  );
  return { signatures, log, domains, time };
}

export type BundleChecks = Awaited<ReturnType<typeof checkBundle>>;
