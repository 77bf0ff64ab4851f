import * as v from "valibot";
import { InputError } from "../core/base/errors.js";
import { closedObject, described, matching } from "../core/base/shape.js";
import { sentencesOf } from "../core/records/format.js";
import { readAddress } from "../core/records/look-up.js";
import { excerpt } from "../render/html/text.js";
import { checksOf, headlineOf, stepLines, walksIn } from "../render/wording.js";
import { type Hints, type Report, withHints } from "../verify/report.js";
import { requireTrust } from "../verify/trust.js";
import { examine } from "../verify/verify.js";
import { Notice, type Toolbox, untrusted } from "./toolbox.js";

const text = (description: string) => v.optional(described(v.string(), description));
const Block = v.object({ height: v.number(), hash: v.string() });

const Input = closedObject({
  record: text("The exact text of a bundle, a deal file, an agreement or a Symbolon receipt."),
  address: text("In place of `record`: a filed record's canonical_sha256, whose bundle is then fetched."),
  keys: text("Keys that you trust, as JSON text: {key_url: Base64 key}, or a key document."),
  keys_origin: text("For a key document: the https origin that it came from, such as https://shop.example."),
  log_key: text("For a bundle: the log's public key, from a source that you trust."),
  policy: text("For a bundle: the text of your witness policy."),
  measurer_key: text("The Base64 key of a measurer whose walks you trust. The result then shows the walks."),
  file_sha256: v.optional(
    described(
      matching(/^[0-9a-fA-F]{64}$/, "64 hex digits"),
      "For a deal file: a file's hash, to learn whether it is the one that was delivered.",
    ),
  ),
  block: v.optional(
    described(
      v.union([Block, v.array(Block)]),
      "The Bitcoin block that the file names, or a list of them, as you looked each up in a source that you trust.",
    ),
  ),
});

const Result = v.picklist(["ok", "failed", "unchecked"]);
const sentences = (description: string) => described(v.array(v.string()), description);

const Output = v.object({
  notice: Notice,
  result: described(Result, "Only `ok` is a pass."),
  verdict: described(
    v.string(),
    "The same. For a record alone it is in its format's words, such as `accepted`.",
  ),
  headline: v.string(),
  checks: v.array(v.object({ name: v.string(), result: Result, why: v.string() })),
  canonical_sha256: described(v.nullable(v.string()), "The record's address."),
  also_signed: sentences(
    "The names of signed members beyond the usual terms. They may change the deal: read them.",
  ),
  timeline: v.optional(sentences("Of a deal file: who said what, in order.")),
  walks: v.optional(sentences("What each pinned walk says, once you give `measurer_key`.")),
  findings: sentences("Worth knowing, but no part of the result."),
  unused: sentences("Your inputs that played no part."),
  does_not_establish: v.array(v.string()),
});

const ARGUMENT_HINTS: Hints = {
  logKey: "Give `log_key`.",
  keys: "Give them in `keys`.",
  block: "Give the hash of block {height} in `block`.",
  bundle: "Get that with get_bundle, and verify it instead.",
  upgrade: "Try again in a few hours.",
};

const LABELS = { logKey: "log_key", measurerKey: "measurer_key" };
const MAX_NAMES = 24;

function alsoSigned({ content }: Report): string[] {
  const labels = content?.particulars.map(([label]) => label.slice(0, 80)) ?? [];
  const names = content?.details.upstream ? ["upstream", ...labels] : labels;
  return names.length > MAX_NAMES
    ? [...names.slice(0, MAX_NAMES), `and ${names.length - MAX_NAMES} more`]
    : names;
}

export function addVerifyTool(toolbox: Toolbox, bundleAt: (address: string) => Promise<string>): void {
  toolbox.add({
    name: "verify",
    description:
      "Check a bundle, a deal file, an agreement or a receipt. A bundle gets four checks: signatures, log, domains and time. " +
      "Anyone can make a file that agrees with itself, so a check stays `unchecked` until you give the input that it needs.",
    input: Input,
    output: Output,
    annotations: {
      title: "Verify evidence",
      readOnlyHint: true,
      destructiveHint: false,
      idempotentHint: true,
      openWorldHint: true,
    },
    async run({ record, address, keys, keys_origin, log_key, policy, block, measurer_key, file_sha256 }) {
      if (Boolean(record) === Boolean(address))
        throw new InputError(
          "bad_option",
          "Give either `record`, the text to check, or a filed record's `address`.",
        );
      const trust = requireTrust(
        {
          keys: keys && { name: "keys", document: keys, origin: keys_origin },
          logKey: log_key,
          policy,
          block,
          measurerKey: measurer_key,
          file: file_sha256
            ? { name: "Your file", content: "", sha256: file_sha256.toLowerCase() }
            : undefined,
        },
        LABELS,
      );
      const verification = await examine(record || (await bundleAt(address ?? "")), trust);
      const report = withHints(verification.report, ARGUMENT_HINTS);
      if (address && report.canonical_sha256 !== readAddress(address))
        throw new InputError(
          "mismatch",
          "The service sent a bundle that is not this record's. Nothing was verified.",
        );
      return {
        ...untrusted("checks", "also_signed", "timeline", "walks", "findings"),
        result: report.result,
        verdict: report.verdict,
        headline: headlineOf(report),
        checks: checksOf(report).map(({ name, result, why }) => ({ name, result, why })),
        canonical_sha256: report.canonical_sha256,
        also_signed: alsoSigned(report),
        ...(report.deal && { timeline: stepLines(report, excerpt) }),
        ...(measurer_key && {
          walks: walksIn(report).map(([title, words]) => `${title}: ${words.join(" ")}`),
        }),
        findings: [...report.notes, ...sentencesOf([...report.refusals, ...report.findings])],
        unused: report.unused,
        does_not_establish: report.does_not_establish,
      };
    },
  });
}
