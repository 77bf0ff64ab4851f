import { type Check, failingOnBadInput, type Hints, unchecked, withHint, worstOf } from "../base/checks.js";
import { InputError } from "../base/errors.js";
import { readJson } from "../base/json.js";
import { parseLogKey } from "../log/checkpoint.js";
import type { Block } from "../ots/block-header.js";
import type { Kind, RecordReport } from "../records/format.js";
import { FORMATS } from "../records/formats.js";
import { type AuditorKeys, keyFileOf } from "../records/key-files.js";
import { checkDomains, type DomainsCheck } from "./domains.js";
import { type AuditorInputs, type ConfirmedBlock, NO_INPUTS, readBlock, unusedInputs } from "./inputs.js";
import { checkLog } from "./log.js";
import { type BundleParts, readParts } from "./parts.js";
import { checkSignatures } from "./signatures.js";
import { checkTime, type TimeCheck } from "./time.js";

export type CheckName = "signatures" | "log" | "domains" | "time";

/** What the auditor brings. Anyone can make a bundle that agrees with itself. */
export interface VerifyBundleOptions {
  /** The verifier key of each log that you trust. */
  logKey?: string | readonly string[];
  keys?: AuditorKeys | null;
  /** Each block that you looked up in a source that you trust. */
  block?: ConfirmedBlock | readonly ConfirmedBlock[];
  /** RFC 3339, for a receipt's state; the present by default. */
  now?: string;
}

export interface BundleReport {
  schema: "chirograph-bundle-verify-v1";
  /** The worst of the four checks. */
  verdict: Check["result"];
  checks: Record<CheckName, Check>;
  kind: Kind | null;
  canonical_sha256: string | null;
  /** The record's own report, made with your keys if they hold, and otherwise with the filing note's. */
  report: RecordReport | null;
  /** Set only if `time` is ok and no check failed. */
  block: Block | null;
  /** Your inputs that played no part in the verdict. */
  unused: string[];
  does_not_establish: string[];
}

/** The four checks of docs/proofs.md. The last takes the others' results, since it may rest on them. */
export async function checkBundle(parts: BundleParts, inputs: AuditorInputs) {
  const signatures = await failingOnBadInput(() => checkSignatures(parts));
  const time: TimeCheck = await failingOnBadInput(() => checkTime(parts, inputs));
  const log = await failingOnBadInput(() => checkLog(parts, inputs));
  const domains: DomainsCheck = await failingOnBadInput(() =>
    checkDomains(parts, inputs, { signatures, log, time }),
  );
  return { signatures, log, domains, time };
}

export type BundleChecks = Awaited<ReturnType<typeof checkBundle>>;

export function reportOn(
  parts: BundleParts,
  inputs: AuditorInputs,
  checks: BundleChecks,
  hints: Hints,
): BundleReport {
  const filed = parts.filed.value;
  const { block, ...time } = checks.time;
  const { judgement = filed?.judgement, ...domains } = checks.domains;
  const verdict = worstOf(Object.values(checks));
  return {
    schema: "chirograph-bundle-verify-v1",
    verdict,
    checks: {
      signatures: checks.signatures,
      log: withHint(checks.log, hints),
      domains: withHint(domains, hints),
      time: withHint(time, hints),
    },
    kind: filed?.format.kind ?? null,
    canonical_sha256: filed?.sha256 ?? null,
    report: judgement?.report ?? null,
    block: verdict === "failed" ? null : (block ?? null),
    unused: unusedInputs(inputs, filed?.facts, parts),
    does_not_establish: [...(filed?.format ?? FORMATS[0]).limits.items],
  };
}

const OPTION_HINTS: Hints = ({ input }) =>
  ({
    logKey: "Give the key that you had from the log's operator as the logKey option.",
    keys: "Give the logKey option to take the operator's word, or every key in the keys option.",
    block: "Give it as the block option.",
    upgrade: "Fetch the bundle again later.",
  })[input];

/** Verifies a bundle offline. Bad input is a report, never an exception. */
export async function verifyBundle(
  input: string | Uint8Array,
  options: VerifyBundleOptions = {},
): Promise<BundleReport> {
  const logKeys = readOption("logKey", options.logKey, (text) => parseLogKey(String(text).trim()));
  const keys = readOption("keys", options.keys, keyFileOf);
  const blocks = readOption("block", options.block, readBlock);
  const inputs = { ...NO_INPUTS, logKeys: logKeys.values, keys: keys.values, blocks: blocks.values };
  const parts = await readParts(readJson(input), { now: options.now ?? undefined });
  const checks = await checkBundle(parts, inputs);
  const blamed = {
    log: logKeys.instead(checks.log),
    domains: keys.instead(checks.domains),
    time: blocks.instead(checks.time),
  };
  return reportOn(parts, inputs, { ...checks, ...blamed }, OPTION_HINTS);
}

/** An option that cannot be read is the caller's slip. It leaves its check unmade, and says nothing against the bundle. */
function readOption<Given, Value>(
  name: string,
  given: Given | readonly Given[] | null | undefined,
  read: (each: Given) => Value,
) {
  try {
    return { values: ([given ?? []].flat() as Given[]).map(read), instead: (check: Check) => check };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const slip = unchecked(`The ${name} option cannot be read, so this was not checked. ${error.message}`);
    return { values: [], instead: (check: Check) => (check.result === "failed" ? check : slip) };
  }
}
