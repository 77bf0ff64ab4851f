import * as v from "valibot";
import type { Hints } from "../core/base/checks.js";
import { naming } from "../core/base/errors.js";
import { readJson } from "../core/base/json.js";
import { closedObject } from "../core/base/shape.js";
import { parsePolicy } from "../core/log/policy.js";
import { trustedKeys } from "../core/log/trusted-key.js";
import { readKeyFile } from "../core/records/key-files.js";
import { NO_INPUTS, readBlock } from "../verify/inputs.js";
import { verifyFile } from "../verify/verify-file.js";
import { described, Notice, type Toolbox, untrusted } from "./toolbox.js";

const Input = closedObject({
  record: described(v.string(), "The exact text of an agreement, a Symbolon receipt or a bundle."),
  keys: v.optional(
    described(v.string(), "Keys that you trust, as JSON text: {key_url: Base64 key}, or a key document."),
  ),
  keys_origin: v.optional(
    described(
      v.string(),
      "For a key document: the https origin that it came from, such as https://shop.example.",
    ),
  ),
  log_key: v.optional(
    described(v.string(), "For a bundle: the log's public key, from a source that you trust."),
  ),
  policy: v.optional(described(v.string(), "For a bundle: the text of your witness policy.")),
  block: v.optional(
    described(
      v.object({ height: v.number(), hash: v.string() }),
      "For a bundle: its Bitcoin block, as you looked it up in a source that you trust.",
    ),
  ),
});

const ChecksOutput = described(
  v.array(v.object({ name: v.string(), result: v.picklist(["ok", "failed", "unchecked"]), why: v.string() })),
  "A check that is `unchecked` has not passed.",
);

const Output = v.object({
  notice: Notice,
  verdict: described(
    v.string(),
    "Of a bundle: ok, failed or unchecked. Of an agreement: accepted, refused or incomplete. Of a receipt: valid, invalid or incomplete.",
  ),
  headline: v.string(),
  checks: ChecksOutput,
  canonical_sha256: described(v.nullable(v.string()), "The record's address."),
  findings: described(v.array(v.string()), "Worth knowing, but no part of the verdict."),
  unused: described(v.array(v.string()), "Your inputs that played no part."),
  does_not_establish: v.array(v.string()),
});

const ARGUMENT_HINTS: Hints = {
  logKey: "To check it, call verify with `log_key`.",
  keys: "To check it, call verify with `keys`.",
  block: "To check it, call verify with the hash of block {height} in `block`.",
  upgrade: "Call get_bundle again in a few hours.",
};

export function addVerifyTool(toolbox: Toolbox): void {
  toolbox.add({
    name: "verify",
    description:
      "Check an agreement, a receipt or a bundle offline. A bundle gets four checks: signatures, log, domains and time. " +
      "Anyone can make a file that agrees with itself, so a check stays `unchecked` until you give the input that it needs.",
    input: Input,
    output: Output,
    annotations: {
      title: "Verify a record or a bundle",
      readOnlyHint: true,
      destructiveHint: false,
      idempotentHint: true,
      openWorldHint: false,
    },
    async run({ record, keys, keys_origin, log_key, policy, block }) {
      const witnessPolicy = await naming("policy", () => (policy ? parsePolicy(policy) : undefined));
      const inputs = {
        ...NO_INPUTS,
        keys: await naming("keys, keys_origin", () => (keys ? [readKeyFile(keys, keys_origin)] : [])),
        logKeys: await naming("log_key", () => trustedKeys(log_key ? [log_key] : [], witnessPolicy)),
        policy: witnessPolicy,
        blocks: await naming("block", () => (block ? [readBlock(block)] : [])),
      };
      const { report, summary } = await verifyFile(readJson(record), inputs, { hints: ARGUMENT_HINTS });
      return {
        ...untrusted("checks", "findings"),
        verdict: report.verdict,
        headline: summary.headline,
        checks: summary.checks.map(({ name, result, why }) => ({ name, result, why })),
        canonical_sha256: report.canonical_sha256,
        findings: summary.findings,
        unused: summary.unused,
        does_not_establish: [...summary.limits],
      };
    },
  });
}
