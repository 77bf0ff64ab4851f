// What a front end with a network can add to a verification. It never turns a failure into anything else.
import { type Check, failed, failingOnBadInput, unchecked } from "../core/base/checks.js";
import type { RecordFacts } from "../core/records/format.js";
import type { KeyFile } from "../core/records/key-files.js";
import type { BundleChecks } from "./checks.js";
import { checkDomains } from "./domains.js";
import type { AuditorInputs } from "./inputs.js";
import type { BundleParts } from "./parts.js";

/** The other versions of a record that a service has on file, by address. */
export interface Versions {
  superseded_by: string[];
  conflicts_with: string[];
}

/** Questions and answers are plain data, and a failure is an answer, so that they can pass between threads. */
export interface Online {
  /** Those of the parties' keys that could be fetched. */
  keysOf(record: Pick<RecordFacts, "kind" | "publishers">): Promise<KeyFile>;
  hashAt(height: number): Promise<{ hash: string; why?: undefined } | { hash?: undefined; why: string }>;
  /** Whether the live log extends this checkpoint. Undefined if the auditor named no log. */
  liveLog(log: { checkpoint: string; key: string }): Promise<Check | undefined>;
  /** Undefined if there is no service to ask. */
  versionsOf(address: string): Promise<(Versions & { why?: undefined }) | { why: string } | undefined>;
}

export async function withLookedUpBlocks(
  inputs: AuditorInputs,
  heights: (number | undefined)[],
  online: Online | undefined,
): Promise<AuditorInputs> {
  if (!online) return inputs;
  const blocks = [...inputs.blocks];
  const lookUpFaults = new Map<number, string>();
  for (const height of heights) {
    if (height === undefined) continue;
    const answer = await online.hashAt(height);
    if (answer.why === undefined) blocks.push({ height, hash: answer.hash });
    else lookUpFaults.set(height, answer.why);
  }
  return { ...inputs, blocks, lookUpFaults };
}

export async function withLiveLog(
  parts: BundleParts,
  inputs: AuditorInputs,
  checks: BundleChecks,
  online: Online,
): Promise<BundleChecks> {
  const live =
    parts.log.value && checks.log.result !== "failed" && (await online.liveLog(parts.log.value.log));
  if (!live) return checks;
  if (live.result !== "failed") {
    const result = live.result === "ok" ? checks.log.result : live.result;
    return { ...checks, log: { ...checks.log, result, why: `${checks.log.why} ${live.why}` } };
  }
  // The word of a log that was caught forking no longer ties keys to domains.
  const domains = await failingOnBadInput(() => checkDomains(parts, inputs, { ...checks, log: live }));
  return { ...checks, log: live, domains };
}

export async function withOtherVersions(
  facts: RecordFacts | undefined,
  checks: BundleChecks,
  online: Online,
): Promise<{ checks: BundleChecks; versions?: Versions }> {
  const answer = facts?.version && checks.log.result !== "failed" && (await online.versionsOf(facts.address));
  if (!answer) return { checks };
  if (answer.why !== undefined)
    return {
      checks: {
        ...checks,
        log: unchecked(`${checks.log.why} But its other versions could not be looked up: ${answer.why}`),
      },
    };
  if (answer.conflicts_with.length === 0) return { checks, versions: answer };
  const log = failed(
    `The service has another signed version on file, which contradicts this one: ${answer.conflicts_with.join(", ")}.`,
  );
  return { checks: { ...checks, log }, versions: answer };
}
