import { type Check, type Hints, unchecked } from "../core/base/checks.js";
import { InputError } from "../core/base/errors.js";
import { readJson } from "../core/base/json.js";
import { parsePolicy } from "../core/log/policy.js";
import { trustedKeys } from "../core/log/trusted-key.js";
import { type AuditorKeys, keyFileOf } from "../core/records/key-files.js";
import { type HeldFileOptions, heldFilesIn } from "../core/records/pins.js";
import { checkBundle } from "./checks.js";
import { type ConfirmedBlock, readBlock } from "./inputs.js";
import { readParts } from "./parts.js";
import { type BundleReport, reportOn } from "./report.js";

/** What the auditor brings. Anyone can make a bundle that agrees with itself. */
export interface VerifyBundleOptions extends HeldFileOptions {
  /** The verifier key of each log that you trust. KEY@HEIGHT trusts it only for records confirmed by that block. */
  logKey?: string | readonly string[];
  /** The text of your witness policy. Its `log` lines count as log keys. */
  policy?: string | Uint8Array;
  keys?: AuditorKeys | null;
  /** Each block that you looked up in a source that you trust. */
  block?: ConfirmedBlock | readonly ConfirmedBlock[];
  /** RFC 3339, for a receipt's state; the present by default. */
  now?: string;
}

const OPTION_HINTS: Hints = {
  logKey: "Give the key that you had from the log's operator as the logKey option.",
  keys: "Give the logKey option to take the operator's word, or every key in the keys option.",
  block: "Give it as the block option.",
  upgrade: "Fetch the bundle again later.",
};

/** Verifies a bundle offline. Bad input is a report, never an exception. */
export async function verifyBundle(
  input: string | Uint8Array,
  options: VerifyBundleOptions = {},
): Promise<BundleReport> {
  const policy = readOption("policy", () =>
    options.policy == null ? undefined : parsePolicy(options.policy),
  );
  const logKeys = readOption("logKey", () =>
    trustedKeys([options.logKey ?? []].flat().map(String), policy.value),
  );
  const keys = readOption("keys", () => (options.keys ? [keyFileOf(options.keys)] : []));
  const blocks = readOption("block", () => [options.block ?? []].flat().map(readBlock));
  const inputs = {
    policy: policy.value,
    // Without its policy, a log key must not vouch for anything.
    logKeys: (!policy.slip && logKeys.value) || [],
    keys: keys.value ?? [],
    blocks: blocks.value ?? [],
    files: heldFilesIn(options),
  };
  const parts = readParts(readJson(input), { now: options.now ?? undefined });
  const checks = await checkBundle(parts, inputs);
  const unlessFailed = (check: Check, slip: Check | undefined) =>
    check.result === "failed" ? check : (slip ?? check);
  const afterSlips = {
    log: unlessFailed(checks.log, policy.slip ?? logKeys.slip),
    domains: unlessFailed(checks.domains, keys.slip),
    time: unlessFailed(checks.time, blocks.slip),
  };
  return reportOn(parts, inputs, { ...checks, ...afterSlips }, OPTION_HINTS);
}

/** An option that cannot be read is the caller's slip. It leaves its check unmade, and says nothing against the bundle. */
function readOption<T>(name: string, read: () => T): { value?: T; slip?: Check } {
  try {
    return { value: read() };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return {
      slip: unchecked(`The ${name} option cannot be read, so this was not checked. ${error.message}`),
    };
  }
}
