// The four tools that need no key. `chirograph mcp` offers them over a client, and the service over its own intake.
import * as v from "valibot";
import { identify } from "../client/records.js";
import type { StatusDocument } from "../core/api/documents.js";
import type { Recorder } from "../core/api/recorder.js";
import { InputError } from "../core/base/errors.js";
import { readJson } from "../core/base/json.js";
import { closedObject, described } from "../core/base/shape.js";
import { isBundle } from "../core/records/bundle.js";
import type { RecordFacts } from "../core/records/format.js";
import { readAddress } from "../core/records/look-up.js";
import { Notice, Toolbox, type ToolboxOptions, untrusted, valueIn } from "./toolbox.js";
import { addVerifyTool } from "./verify-tool.js";

export type ToolsRecorder = Pick<Recorder, "submit" | "status" | "bundle">;

export function keylessTools(recorder: ToolsRecorder, options: ToolboxOptions): Toolbox {
  const toolbox = new Toolbox(options);
  addVerifyTool(toolbox, async (address) =>
    valueIn(await recorder.bundle(addressOf({ address }), { pinned: true })),
  );
  addStatusTool(toolbox, recorder);
  addBundleTool(toolbox, recorder);
  addSubmitTool(toolbox, recorder);
  return toolbox;
}

const LOOK_UP = {
  address: v.optional(described(v.string(), "The record's canonical_sha256: 64 hex digits.")),
  record: v.optional(described(v.string(), "The record's text, in place of its address.")),
};

const READS_THE_SERVICE = {
  readOnlyHint: true,
  destructiveHint: false,
  idempotentHint: true,
  openWorldHint: true,
};

const FULL = {
  full: v.optional(
    described(v.boolean(), "Give the whole status, with the record's text and its report. This is long."),
  ),
};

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
  dedup: v.optional(described(v.boolean(), "True if the record was already on file.")),
  record_canonical: v.optional(
    described(v.string(), "With `full`, the record's text. Absent if it is private."),
  ),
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
function recordIn(text: string): RecordFacts {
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
    description:
      "Ask the service where a record stands: filed, anchored in a Bitcoin block, or waiting for a party's key. " +
      "This is the service's word. For evidence, call verify with its address.",
    input: v.object({ ...LOOK_UP, ...FULL }),
    output: StatusOutput,
    annotations: { title: "Get a record's status", ...READS_THE_SERVICE },
    run: async (input) => statusResult(valueIn(await recorder.status(addressOf(input))), input.full),
  });
}

function addBundleTool(toolbox: Toolbox, recorder: ToolsRecorder): void {
  toolbox.add({
    name: "get_bundle",
    description:
      "Download a filed record's bundle, the one file that an auditor needs. It is ready about a second after filing, " +
      "and gains its Bitcoin time some hours later. A private record's bundle is given only for the record's text.",
    input: v.object({
      ...LOOK_UP,
      pinned: v.optional(described(v.boolean(), "Include the files that the record pins.")),
    }),
    output: v.object({
      notice: Notice,
      canonical_sha256: v.string(),
      bundle: described(v.string(), "The bundle's text, not yet checked. Give it to verify as `record`."),
    }),
    annotations: { title: "Get a record's bundle", ...READS_THE_SERVICE },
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
    description:
      "File an agreement that both parties have signed, a statement or a receipt, in the service's append-only log. " +
      'This cannot be undone, and a record with "publication": "public" is listed for anyone to read. Sending one twice is harmless.',
    input: closedObject({ record: described(v.string(), "The text of the signed record."), ...FULL }),
    output: StatusOutput,
    annotations: {
      title: "File a signed record",
      readOnlyHint: false,
      destructiveHint: false,
      idempotentHint: true,
      openWorldHint: true,
    },
    async run({ record, full }) {
      const { kind, text, address } = recordIn(record);
      const status = valueIn(await recorder.submit(text, { kind }));
      // The first filing had the signatures in the other order. Only its own text leads to its bundle.
      return statusResult(status, full || status.canonical_sha256 !== address);
    },
  });
}
