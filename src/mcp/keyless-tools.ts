// The four tools that need no key. `chirograph mcp` offers them over a client, and the service over its own intake.

import * as v from "valibot";
import type { IdentifiedRecord } from "../client/records.js";
import { identify } from "../client/records.js";
import type { StatusDocument } from "../core/api/documents.js";
import type { Recorder } from "../core/api/recorder.js";
import { InputError } from "../core/base/errors.js";
import { readJson } from "../core/base/json.js";
import { closedObject, described, matching } from "../core/base/shape.js";
import { isBundle } from "../core/records/bundle.js";
import { sentencesOf } from "../core/records/format.js";
import { readAddress } from "../core/records/look-up.js";
import { excerpt } from "../render/html/text.js";
import { checksOf, headlineOf, stepLines, walksIn } from "../render/wording.js";
import { type Hints, type Report, withHints } from "../verify/report.js";
import { requireTrust } from "../verify/trust.js";
import { examine } from "../verify/verify.js";
import { Notice, optional, Toolbox, type ToolboxOptions, untrusted, valueIn } from "./toolbox.js";

export type ToolsRecorder = Pick<Recorder, "submit" | "status" | "bundle">;

export function keylessTools(recorder: ToolsRecorder, options: ToolboxOptions): Toolbox {
  const toolbox = new Toolbox(options);
  for (const add of [addVerifyTool, addStatusTool, addBundleTool, addSubmitTool]) add(toolbox, recorder);
  return toolbox;
}

const LOOK_UP = {
  address: optional(v.string(), "The record's canonical_sha256: 64 hex digits."),
  record: optional(v.string(), "The record's text, in place of its address."),
};

const Full = optional(
  v.boolean(),
  "Give the whole status, with the record's text and its report. This is long.",
);

// Open, because the whole status has more members, and a later service may add others.
const StatusOutput = v.looseObject({
  notice: v.optional(Notice),
  canonical_sha256: described(v.string(), "The record's address."),
  kind: v.string(),
  url: v.string(),
  status: described(
    v.string(),
    "pending_anchor: filed, with no Bitcoin block yet. anchored: in a block. waiting_for_key: not filed yet, since a party's key could not be fetched. refused or expired: never filed.",
  ),
  dedup: optional(v.boolean(), "True if the record was already on file."),
  record_canonical: optional(v.string(), "With `full`, the record's text. Absent if it is private."),
});

/** A receipt can have a hundred other versions of each sort. */
const MAX_VERSIONS = 2;

/** Every token of a result stays in the model's context, so the long members come only on request. */
function statusResult(status: StatusDocument, full = false) {
  if (full) return { ...untrusted("record_canonical", "report"), ...status };
  const { canonical_sha256, kind, url, dedup, filed_at, log, bitcoin, state, codes, duplicate_of } = status;
  return {
    canonical_sha256,
    kind,
    url,
    status: status.status,
    dedup,
    filed_at,
    log,
    bitcoin,
    state,
    superseded_by: status.superseded_by?.slice(0, MAX_VERSIONS),
    conflicts_with: status.conflicts_with?.slice(0, MAX_VERSIONS),
    codes,
    duplicate_of,
  };
}

/** A model may have indented a record, so its canonical text is what is sent. */
function recordIn(text: string): IdentifiedRecord {
  if (isBundle(readJson(text)))
    throw new InputError("wrong_kind", "This is a bundle. Give the text of its `record` member instead.");
  return identify(text);
}

function addressOf({ address, record }: { address?: string; record?: string }): string {
  if (address === undefined && record !== undefined) return recordIn(record).address;
  const hex = readAddress(address ?? "");
  if (hex) return hex;
  throw new InputError(
    "bad_option",
    "Give `address`, the record's canonical_sha256 in 64 hex digits, or `record`, its text.",
  );
}

function addStatusTool(toolbox: Toolbox, recorder: ToolsRecorder): void {
  toolbox.add({
    name: "get_status",
    title: "Get a record's status",
    effect: "reads",
    description:
      "Ask the service where a record stands: filed, anchored in a Bitcoin block, or waiting for a party's key. " +
      "This is the service's word. For evidence, call verify with its address.",
    input: v.object({ ...LOOK_UP, full: Full }),
    output: StatusOutput,
    run: async (input) => statusResult(valueIn(await recorder.status(addressOf(input))), input.full),
  });
}

function addBundleTool(toolbox: Toolbox, recorder: ToolsRecorder): void {
  toolbox.add({
    name: "get_bundle",
    title: "Get a record's bundle",
    effect: "reads",
    description:
      "Download a filed record's bundle, the one file that an auditor needs. It is ready about a second after filing, " +
      "and gains its Bitcoin time some hours later. A private record's bundle is given only for the record's text.",
    input: v.object({
      ...LOOK_UP,
      pinned: optional(v.boolean(), "Include the files that the record pins."),
    }),
    output: v.object({
      notice: Notice,
      canonical_sha256: v.string(),
      bundle: described(v.string(), "The bundle's text, not yet checked. Give it to verify as `record`."),
    }),
    async run(input) {
      const address = addressOf(input);
      const bundle = valueIn(await recorder.bundle(address, { record: input.record, pinned: input.pinned }));
      return { ...untrusted("bundle"), canonical_sha256: address, bundle };
    },
  });
}

function addSubmitTool(toolbox: Toolbox, recorder: ToolsRecorder): void {
  toolbox.add({
    name: "submit",
    title: "File a signed record",
    effect: "adds",
    description:
      "File an agreement that both parties have signed, a statement or a receipt, in the service's append-only log. " +
      'This cannot be undone, and a record with "publication": "public" is listed for anyone to read. Sending one twice is harmless.',
    input: closedObject({ record: described(v.string(), "The text of the signed record."), full: Full }),
    output: StatusOutput,
    async run({ record, full }) {
      const { kind, text, address } = recordIn(record);
      const status = valueIn(await recorder.submit(text, { kind }));
      // The first filing had the signatures in the other order. Only its own text leads to its bundle.
      return statusResult(status, full || status.canonical_sha256 !== address);
    },
  });
}

const text = (description: string) => optional(v.string(), description);
const Block = v.object({ height: v.number(), hash: v.string() });

const VerifyInput = closedObject({
  record: text("The exact text of a bundle, a deal file, an agreement or a Symbolon receipt."),
  address: text("In place of `record`: a filed record's canonical_sha256, whose bundle is then fetched."),
  keys: text("Keys that you trust, as JSON text: {key_url: Base64 key}, or a key document."),
  keys_origin: text("For a key document: the https origin that it came from, such as https://shop.example."),
  log_key: text("For a bundle: the log's public key, from a source that you trust."),
  policy: text("For a bundle: the text of your witness policy."),
  measurer_key: text("The Base64 key of a measurer whose walks you trust. The result then shows the walks."),
  file_sha256: optional(
    matching(/^[0-9a-fA-F]{64}$/, "64 hex digits"),
    "For a deal file: a file's hash, to learn whether it is the one that was delivered.",
  ),
  block: optional(
    v.union([Block, v.array(Block)]),
    "The Bitcoin block that the file names, or a list of them, as you looked each up in a source that you trust.",
  ),
});

const Result = v.picklist(["ok", "failed", "unchecked"]);
const sentences = (description: string) => described(v.array(v.string()), description);

const VerifyOutput = v.object({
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

function addVerifyTool(toolbox: Toolbox, recorder: ToolsRecorder): void {
  toolbox.add({
    name: "verify",
    title: "Verify evidence",
    effect: "reads",
    description:
      "Check a bundle, a deal file, an agreement or a receipt. A bundle gets four checks: signatures, log, domains and time. " +
      "Anyone can make a file that agrees with itself, so a check stays `unchecked` until you give the input that it needs.",
    input: VerifyInput,
    output: VerifyOutput,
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
      const evidence = record || valueIn(await recorder.bundle(addressOf({ address }), { pinned: true }));
      const verification = await examine(evidence, trust);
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
