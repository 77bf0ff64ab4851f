import { type Check, type Hints, withHint, worstOf } from "../core/base/checks.js";
import type { Block } from "../core/ots/block-header.js";
import type { Kind, Pin, RecordReport } from "../core/records/format.js";
import { FORMATS } from "../core/records/formats.js";
import { compareWithPins, type FileCheck } from "../core/records/pins.js";
import type { BundleChecks, CheckName } from "./checks.js";
import type { AuditorInputs } from "./inputs.js";
import type { BundleParts } from "./parts.js";
import { unusedInputs } from "./used-inputs.js";
import type { Cosignature } from "./witnesses.js";

export interface BundleReport {
  schema: "chirograph-bundle-verify-v1";
  /** The worst of the four checks and of `files`. */
  verdict: Check["result"];
  checks: Record<CheckName, Check>;
  kind: Kind | null;
  canonical_sha256: string | null;
  /** The record's own report, made with your keys if they hold, and otherwise with the filing note's. */
  report: RecordReport | null;
  /** Set only if `time` is ok and nothing failed. */
  block: Block | null;
  /** Those witnesses of your policy that cosigned the entry. */
  witnesses: Cosignature[];
  /** Each file that the record pins, and whether the bundle holds it. Empty unless `signatures` is ok. */
  pinned: (Pin & { held: boolean })[];
  /** Your own files, compared with the pins. */
  files: FileCheck[];
  /** Your inputs that played no part in the verdict. */
  unused: string[];
  does_not_establish: string[];
}

export const VERSIONS_NOT_LOOKED_FOR = "Later or contradicting versions of this record were not looked for.";

export function reportOn(
  parts: BundleParts,
  inputs: AuditorInputs,
  checks: BundleChecks,
  hints: Hints,
): BundleReport {
  const { format = FORMATS[0], facts, sha256 } = parts.filed.value ?? {};
  const { signatures, log, domains, time } = checks;
  const shown = ({ result, why, needs }: Check) => withHint({ result, why, ...(needs && { needs }) }, hints);
  const signaturesHold = signatures.result === "ok";
  const files = compareWithPins(inputs.files, facts, signaturesHold);
  const verdict = worstOf([...Object.values(checks), ...files]);
  const pins = (signaturesHold && facts?.pins) || [];
  return {
    schema: "chirograph-bundle-verify-v1",
    verdict,
    checks: { signatures: shown(signatures), log: shown(log), domains: shown(domains), time: shown(time) },
    kind: sha256 ? format.kind : null,
    canonical_sha256: sha256 ?? null,
    report: (domains.judgement ?? signatures.judgement)?.report ?? null,
    block: verdict === "failed" ? null : (time.block ?? null),
    witnesses: log.witnesses ?? [],
    pinned: pins.map((pin) => ({ ...pin, held: signatures.pinnedFiles?.has(pin.sha256) === true })),
    files,
    unused: unusedInputs(inputs, facts, parts),
    does_not_establish: [...format.limits.items, ...(facts?.version ? [VERSIONS_NOT_LOOKED_FOR] : [])],
  };
}
