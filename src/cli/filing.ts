// submit, status and fetch.
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { ChirographClient, identify, ServiceError } from "../client/client.js";
import type { StatusDocument } from "../core/api/documents.js";
import { counted } from "../core/base/display.js";
import { fromBase64 } from "../core/base/encoding.js";
import { InputError, naming } from "../core/base/errors.js";
import { readShape, valueOrThrow } from "../core/base/shape.js";
import { BundleShape } from "../core/bundle/format.js";
import { describeBlock } from "../core/ots/block-header.js";
import { BOUNDARY, CAVEATS } from "../core/records/receipt/report.js";
import { verifyCommand } from "../core/report/commands.js";
import { readIfPresent, replaceFile } from "../disk/durable.js";
import { asVerdict, DoesNotHold } from "./errors.js";
import { readInput } from "./input.js";
import { EXIT, type Exit, type JsonOption, mention, report } from "./output.js";

type ServerFlags = JsonOption & { server: string };

const clientFor = (url: string, signal?: AbortSignal) =>
  new ChirographClient(url, {
    signal,
    onRetry: (why, seconds) => mention(seconds > 0 ? `${why} Trying again in ${Math.ceil(seconds)} s.` : why),
  });

async function readRecord(path: string) {
  const bytes = await readInput(path);
  return asVerdict(() => naming(path, () => identify(bytes)));
}

/** A record's file, its address, or its URL, which names the server too. */
async function locate(
  target: string,
  { server }: ServerFlags,
): Promise<{ client: ChirographClient; address: string; text?: string }> {
  const [, base = server, address] =
    /^(?:(https?:\/\/.+)\/(?:agreement|receipt)\/)?([0-9a-f]{64})$/i.exec(target) ?? [];
  return {
    client: clientFor(base),
    ...(address ? { address: address.toLowerCase() } : await readRecord(target)),
  };
}

function stageOf({ status, log, calendars = [], bitcoin, codes = [], duplicate_of }: StatusDocument): string {
  if (bitcoin) return `anchored: the service reports ${describeBlock(bitcoin)}`;
  if (status === "duplicate") return `duplicate: the same agreement is on file as ${duplicate_of}`;
  if (status !== "pending_anchor") return `${status}: ${codes.join(", ")}`;
  if (calendars.length > 0)
    return `${status}: stamped at ${counted(calendars.length, "calendar")}, waiting for a block`;
  return `${status}: ${log ? `sealed as entry ${log.index}, waiting for a calendar` : "filed, waiting to be sealed"}`;
}

function showStatus(flags: JsonOption, status: StatusDocument, ...preface: string[]): Exit {
  const { superseded_by = [], conflicts_with = [], state } = status;
  const receiptLines = [
    `state    ${state}`,
    ...superseded_by.map((address) => `superseded by   ${address}`),
    ...conflicts_with.map((address) => `CONFLICTS with  ${address}`),
    "",
    BOUNDARY,
    ...CAVEATS,
  ];
  report(
    flags,
    status,
    ...preface,
    `status   ${stageOf(status)}`,
    `address  ${status.canonical_sha256}`,
    `url      ${status.url}`,
    ...(state ? receiptLines : []),
  );
  if (status.filed_at || status.status === "duplicate") return EXIT.ok;
  return status.status === "refused" ? EXIT.failed : EXIT.unchecked;
}

const VERDICTS = ["refused", "too_large", "not_found", "bad_bundle"];

function rethrow(error: unknown): never {
  if (!(error instanceof ServiceError)) throw error;
  if (error.code === "private")
    throw new InputError("bad_option", "The record is private. Give its file rather than its address.");
  throw VERDICTS.includes(error.code) ? new DoesNotHold(error.message) : error;
}

export async function submit(
  path: string,
  flags: ServerFlags & { wait?: boolean; waitAnchored?: boolean; timeout?: number },
): Promise<Exit> {
  const { text } = await readRecord(path);
  const signal =
    flags.timeout === undefined
      ? undefined
      : AbortSignal.timeout(Math.min(flags.timeout * 1000, 2 ** 31 - 1));
  const client = clientFor(flags.server, signal);
  try {
    const filed = await client.submit(text);
    const preface = filed.dedup
      ? ["It was already on file. This is the first filing, whose bytes the proof covers."]
      : [];
    if (!flags.wait && !flags.waitAnchored) return showStatus(flags, filed, ...preface);

    let shown = "";
    const onStatus = (status: StatusDocument) => {
      if (stageOf(status) !== shown) mention(`... ${stageOf(status)}`);
      shown = stageOf(status);
    };
    const proven = await client.waitForProof(filed.canonical_sha256, {
      until: flags.waitAnchored ? "anchored" : "stamped",
      onStatus,
    });
    return showStatus(flags, proven, ...preface);
  } catch (error) {
    if (signal?.aborted)
      throw new InputError(
        "not_ready",
        `There was no proof within ${flags.timeout} seconds. Ask later with \`chirograph status\`.`,
      );
    const refusal = error instanceof ServiceError ? error.document : undefined;
    if (!refusal?.report) return rethrow(error);
    const reasons =
      "refusals" in refusal.report
        ? refusal.report.refusals.map(({ code, why }) => `${code}: ${why}`)
        : [`${refusal.report.step}: ${refusal.why}`];
    report(flags, refusal, `${path} was refused:`, ...reasons.map((reason) => `  ${reason}`));
    return EXIT.failed;
  }
}

export async function status(target: string, flags: ServerFlags): Promise<Exit> {
  const { client, address } = await locate(target, flags);
  return showStatus(flags, await client.status(address).catch(rethrow));
}

export async function fetchEvidence(target: string, flags: ServerFlags & { out: string }): Promise<Exit> {
  const { client, address, text } = await locate(target, flags);
  const standing = await client.status(address).catch(rethrow);
  if (!standing.filed_at)
    throw new InputError("not_ready", `There is nothing to fetch. The status is ${stageOf(standing)}.`);
  const bundleText = await client.fetchBundle(address, text).catch(rethrow);
  const bundle = valueOrThrow(readShape(BundleShape, bundleText));
  if (bundle.log.key !== (await client.describe()).log_key)
    throw new DoesNotHold("The bundle is signed by another key than the service's own.");

  const name = join(flags.out, address);
  const files = {
    record: `${name}.json`,
    ots: bundle.ots && `${name}.json.ots`,
    bundle: `${name}.bundle.json`,
  };
  const kept = await readIfPresent(files.bundle);
  const earlier = kept && readShape(BundleShape, kept);
  if (earlier && !earlier.fault && earlier.value.bitcoin && !bundle.bitcoin) {
    throw new InputError(
      "already_exists",
      `${files.bundle} already names a block and the service's copy does not, so it was left alone.`,
    );
  }
  await mkdir(flags.out, { recursive: true });
  await replaceFile(files.record, bundle.record);
  if (files.ots && bundle.ots) await replaceFile(files.ots, fromBase64(bundle.ots));
  await replaceFile(files.bundle, bundleText);

  const command = verifyCommand(files.bundle, bundle.log.key, "--online");
  const pending = bundle.ots
    ? "It is not anchored yet. Fetch it again later, or run `chirograph ots upgrade` on the bundle."
    : "It is not stamped yet, so there is no .ots. Fetch it again later.";
  report(
    flags,
    {
      canonical_sha256: address,
      anchored: bundle.bitcoin !== null,
      files,
      log_key: bundle.log.key,
      verify: command,
    },
    ...Object.values(files).flatMap((file) => (file ? `Saved ${file}` : [])),
    ...(bundle.bitcoin ? [] : [pending]),
    "",
    "Keep this command with the bundle. Its log key is the service's word as of today:",
    `  ${command}`,
  );
  return EXIT.ok;
}
