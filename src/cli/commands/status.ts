import type { Command } from "commander";
import { ServiceError } from "../../client/http-recorder.js";
import type { ErrorDocument, StatusDocument } from "../../core/api/documents.js";
import { counted } from "../../core/base/display.js";
import { describeBlock } from "../../core/ots/block-header.js";
import { formatOf } from "../../core/records/kinds.js";
import { exitsWith, serverFlag, withJson } from "../flags.js";
import { EXIT, type Exit, type JsonOption, type OptionalLine, report } from "../output.js";
import { asCommandError, locate, type ServerFlags } from "../service-calls.js";

export function define(command: Command): void {
  withJson(command).argument("<record>").addOption(serverFlag()).action(exitsWith(status));
}

async function status(target: string, flags: ServerFlags): Promise<Exit> {
  const { client, address } = await locate(target, flags);
  try {
    const found = await client.status(address);
    report(flags, found, ...describeStatus(found));
    return found.conflicts_with?.length ? EXIT.failed : exitOf(found);
  } catch (error) {
    return reportFailure(flags, error);
  }
}

export function exitOf({ status, filed_at }: StatusDocument): Exit {
  if (filed_at || status === "duplicate") return EXIT.ok;
  return status === "refused" ? EXIT.failed : EXIT.unchecked;
}

export function stageOf({
  status,
  log,
  calendars = [],
  bitcoin,
  codes = [],
  duplicate_of,
}: StatusDocument): string {
  if (bitcoin) return `anchored: the service reports ${describeBlock(bitcoin)}`;
  if (status === "duplicate") return `duplicate: the same agreement is on file as ${duplicate_of}`;
  if (status !== "pending_anchor") return `${status}: ${codes.join(", ")}`;
  if (calendars.length > 0)
    return `${status}: stamped at ${counted(calendars.length, "calendar")}, waiting for a block`;
  return `${status}: ${log ? `sealed as entry ${log.index}, waiting for a calendar` : "filed, waiting to be sealed"}`;
}

export function describeStatus(found: StatusDocument): OptionalLine[] {
  const { kind, state, pinned = [], superseded_by = [], conflicts_with = [] } = found;
  const { title, items } = formatOf(kind).limits;
  return [
    `status   ${stageOf(found)}`,
    `address  ${found.canonical_sha256}`,
    `url      ${found.url}`,
    ...pinned.map(({ sha256, what, held }) => `pinned   ${sha256}  ${what}, ${held ? "held" : "not held"}`),
    state && `state    ${state}`,
    ...superseded_by.map((address) => `superseded by   ${address}`),
    ...conflicts_with.map((address) => `CONFLICTS with  ${address}`),
    // A state such as "charged" is easily read as more than it is.
    ...(state ? ["", `${title}:`, ...items.map((item) => `  - ${item}`)] : []),
  ];
}

/** An erasure is a result, with a date and a reason. Any other failure is thrown. */
export function reportFailure(flags: JsonOption, error: unknown): Exit {
  if (!(error instanceof ServiceError) || error.code !== "erased") throw asCommandError(error);
  report(flags, error.document, ...describeErasure(error.document));
  return EXIT.failed;
}

const describeErasure = ({ erased_at, reason }: ErrorDocument) => [
  `status   erased: the service's operator removed this record at ${erased_at}`,
  `reason   ${reason}`,
  "",
  "A bundle that was saved earlier still verifies, and the service still gives the record's .ots.",
];
