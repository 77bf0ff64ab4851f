// Downloads and verifies one record's bundle, for `watch`.
import type { HttpRecorder } from "../client/http-recorder.js";
import type { RemoteLog, SignedCheckpoint } from "../client/remote-log.js";
import { ServiceError, withRetries } from "../client/retries.js";
import { messageOf } from "../core/base/display.js";
import { InputError } from "../core/base/errors.js";
import { memoize } from "../core/base/memoize.js";
import { readShape } from "../core/base/shape.js";
import { requireExtension } from "../core/log/audit.js";
import { type Checkpoint, parseCheckpoint } from "../core/log/checkpoint.js";
import { LogFault } from "../core/log/tiles.js";
import type { HeaderSource, Network } from "../core/ots/block-header.js";
import { type Bundle, BundleShape } from "../core/records/bundle.js";
import { replaceFile } from "../disk/durable.js";
import { Unreachable } from "../net/unreachable.js";
import { reasonOf } from "../verify/report.js";
import { readTrust, type VerifyOptions } from "../verify/trust.js";
import { examine } from "../verify/verify.js";
import { bundlePath, saveBundle } from "./evidence-folder.js";
import type { LogAudit, LogTrustOptions } from "./log-audit.js";

export interface Sighting {
  canonical_sha256: string;
  /** `pending` is the usual wait for a block or for witnesses. `unchecked` means that something is out of order. */
  stage: "verified" | "pending" | "erased" | "unchecked" | "failed";
  why: string;
  parties?: string[];
  subject?: string;
  file?: string;
}

export interface Watcher {
  service: HttpRecorder;
  log: RemoteLog;
  trust: LogTrustOptions;
  folder: string;
  network: Network;
  headerAt: HeaderSource;
  signal: AbortSignal | undefined;
}

/** A record is sealed about a second after it is listed. */
const PATIENCE_SECONDS = 10;

export function recordChecker(
  watcher: Watcher,
  audit: LogAudit,
  head: SignedCheckpoint,
): (address: string) => Promise<Sighting> {
  const { service, log, trust, folder, network, headerAt, signal } = watcher;

  /** A log could show one history in its tiles and another in its bundles. A batch's records share the proof. */
  const requireSameHistory = memoize(
    (checkpoint: Checkpoint) =>
      checkpoint.size <= head.size
        ? requireExtension(checkpoint, head, log.tile)
        : requireExtension(head, checkpoint, log.tile),
    { key: ({ body }) => body, keep: "failures too" },
  );

  /** With no keys given, the audited checkpoint vouches for any that it extends, whichever key signed that. */
  function logKeysFor(bundle: Bundle): VerifyOptions["logKey"] {
    if (audit.key_source === "given") return trust.logKey;
    return parseCheckpoint(bundle.log.checkpoint).size <= head.size ? bundle.log.key : head.key.text;
  }

  async function judge(address: string, text: string): Promise<Omit<Sighting, "canonical_sha256">> {
    const { report: alone } = await examine(text, readTrust({}));
    const bundle = readShape(BundleShape, text).value;
    if (!bundle || alone.result === "failed") return { stage: "failed", why: reasonOf(alone) };
    if (alone.canonical_sha256 !== address)
      return { stage: "failed", why: "The bundle is another record's." };
    await requireSameHistory(parseCheckpoint(bundle.log.checkpoint));

    const { bitcoin } = bundle;
    const header = bitcoin?.network === network ? await headerAt(bitcoin.height).catch(messageOf) : undefined;
    const blocks =
      bitcoin && typeof header === "object" ? [{ height: bitcoin.height, hash: header.hash }] : [];
    const { report } = await examine(
      text,
      readTrust({ logKey: logKeysFor(bundle), policy: trust.policy, block: blocks }),
    );
    if (report.result === "failed") return { stage: "failed", why: reasonOf(report) };
    const about = { parties: report.parties.map(({ name }) => name), subject: report.content?.subject };
    if (typeof header === "string")
      return { ...about, stage: "unchecked", why: `Its block could not be looked up: ${header}.` };
    if (bitcoin && header === undefined)
      return {
        ...about,
        stage: "pending",
        why: `It names a block on ${bitcoin.network}, which was not confirmed, since BITCOIN_NETWORK is ${network}.`,
      };
    if (report.result === "unchecked") return { ...about, stage: "pending", why: reasonOf(report) };
    return { ...about, stage: "verified", why: report.checks.time?.why ?? "" };
  }

  async function check(address: string): Promise<Omit<Sighting, "canonical_sha256">> {
    const text = await withRetries(() => service.bundle(address, { pinned: true }), {
      patienceSeconds: PATIENCE_SECONDS,
      signal,
    });
    const judged = await judge(address, text).catch((error) => {
      if (!(error instanceof LogFault)) throw error;
      return {
        stage: "failed",
        why: `Its checkpoint and the audited log contradict each other. ${error.message}`,
      } as const;
    });
    if (judged.stage !== "failed") return { ...judged, file: await saveBundle(folder, address, text) };
    // It is evidence against the service, but must not take a sound bundle's place.
    const file = `${bundlePath(folder, address)}.failed`;
    await replaceFile(file, text);
    return { ...judged, file };
  }

  return async (address) => ({ canonical_sha256: address, ...(await check(address).catch(sightingOfError)) });
}

function sightingOfError(error: unknown): Omit<Sighting, "canonical_sha256"> {
  const code = error instanceof ServiceError || error instanceof InputError ? error.code : undefined;
  if (code === undefined && !(error instanceof Unreachable)) throw error;
  if (code === "not_found")
    return { stage: "failed", why: "The service listed this record, and now denies having it." };
  return { stage: code === "erased" ? "erased" : "unchecked", why: messageOf(error) };
}
