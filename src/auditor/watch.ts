// Follows a domain's public agreements: audits the log, and downloads and verifies each new bundle.

import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import pLimit from "p-limit";
import { HttpRecorder, withRetries } from "../client/http-recorder.js";
import { RemoteLog, type SignedCheckpoint } from "../client/remote-log.js";
import { messageOf } from "../core/base/display.js";
import { ChirographError } from "../core/base/errors.js";
import { memoize } from "../core/base/memoize.js";
import { readShape } from "../core/base/shape.js";
import { requireExtension } from "../core/log/audit.js";
import { type Checkpoint, parseCheckpoint } from "../core/log/checkpoint.js";
import { LogFault } from "../core/log/tiles.js";
import { type Bundle, BundleShape } from "../core/records/bundle.js";
import { otherSpelling, readDomain } from "../core/records/look-up.js";
import { replaceFile } from "../disk/durable.js";
import { withLock } from "../disk/lock.js";
import { readToChange } from "../disk/output.js";
import { askingOnce, headerSource, needsRest } from "../net/bitcoin.js";
import { type Environment, readNetworkSettings } from "../net/settings.js";
import { reasonOf } from "../verify/report.js";
import { readTrust, type VerifyOptions } from "../verify/trust.js";
import { examine } from "../verify/verify.js";
import { bundlePath, readSavedBundle, saveBundle } from "./evidence-folder.js";
import { type AuditOptions, auditRemoteLog, type LogAudit } from "./log-audit.js";

export interface WatchOptions extends Omit<AuditOptions, "stateFile"> {
  domain: string;
  /** Where the bundles and the saved state are kept. */
  folder: string;
  /** Leaves out the problems that an earlier call reported, for a caller that looks again and again. */
  onlyChanges?: boolean;
  onRecord?(record: WatchedRecord): void;
  environment?: Environment;
}

interface BundleCheck {
  /** `pending` is the usual wait for a block or for witnesses. `unchecked` means that something is out of order. */
  stage: "verified" | "pending" | "erased" | "unchecked" | "failed";
  why: string;
  parties?: string[];
  subject?: string;
  file?: string;
}

export type WatchedRecord = BundleCheck & { canonical_sha256: string; new: boolean };

export interface WatchReport {
  result: "ok" | "failed" | "unchecked";
  domain: string;
  /** Those that are new, have changed their stage, or have a problem. */
  records: WatchedRecord[];
  /** How many are not yet verified in full. */
  open: number;
  log: LogAudit;
  /** Set if nothing is listed for the domain, but something is for this spelling of it. */
  other_spelling?: string;
  limits: string[];
}

const LIMIT_OF_WATCHING =
  "Only public agreements are listed. Unlisted and private records, and receipts, cannot be seen by watching.";
const NOT_YET_CHECKED = "new";
const DOWNLOADS_AT_ONCE = 4;
/** A record is sealed about a second after it is listed. */
const PATIENCE_SECONDS = 10;

/** Looks once. Evidence against the log itself is thrown, as by `auditLog`. */
export async function watchDomain(url: string, options: WatchOptions): Promise<WatchReport> {
  const watch = watchOf(url, options);
  await mkdir(watch.folder, { recursive: true });
  // Two runs from cron may overlap.
  return withLock(join(watch.folder, ".lock"), () => lookOnce(watch));
}

type Watch = ReturnType<typeof watchOf>;

function watchOf(url: string, options: WatchOptions) {
  const { signal, environment = process.env } = options;
  return {
    ...options,
    domain: readDomain(options.domain),
    bitcoin: readNetworkSettings(environment).bitcoin,
    service: new HttpRecorder(url, { signal }),
    log: new RemoteLog(url, signal),
  };
}

async function lookOnce(watch: Watch): Promise<WatchReport> {
  const { domain, folder, log, service, onlyChanges } = watch;
  const state = await readWatchState(folder, domain);
  const stateFile = join(folder, "audit-state");
  const { audit, head } = await auditRemoteLog(log, { ...watch, stateFile, onlyNewEntries: true });
  // One page of the listing tells whether fifty bundles are worth downloading again.
  const awaited = onlyChanges ? [...state.open.keys()] : [];
  const listed = await listBackTo(watch, state.newest ? [state.newest, ...awaited] : undefined);
  for (const address of [...listed.keys()].reverse()) {
    if (!state.open.has(address) && !(await readSavedBundle(bundlePath(folder, address)))?.bitcoin)
      state.open.set(address, NOT_YET_CHECKED);
  }
  state.newest = listed.keys().next().value ?? state.newest;
  // Saved before the downloads, so that a run that is interrupted forgets no record.
  await saveWatchState(folder, domain, state);

  const check = bundleChecker(watch, audit, head);
  const records: WatchedRecord[] = [];
  await pLimit(DOWNLOADS_AT_ONCE).map([...state.open], async ([address, before]) => {
    if (onlyChanges && before === "pending" && listed.get(address) === "pending_anchor") return;
    // Looking again and again at a record that is stuck must not use up a public Bitcoin source's allowance.
    if (onlyChanges && before !== NOT_YET_CHECKED && needsRest(watch.bitcoin)) return;
    const outcome = await check(address).catch(checkOfError);
    const { stage } = outcome;
    if (stage === "verified" || stage === "erased") state.open.delete(address);
    else state.open.set(address, stage);
    // A single run repeats each problem, so that its output explains its exit status.
    if (stage === before && (onlyChanges || stage === "pending")) return;
    const item = { canonical_sha256: address, ...outcome, new: before === NOT_YET_CHECKED };
    records.push(item);
    watch.onRecord?.(item);
  });
  await saveWatchState(folder, domain, state);

  const other = listed.size === 0 ? await service.list(otherSpelling(domain)) : undefined;
  const stages = [...state.open.values()];
  return {
    result: stages.includes("failed") ? "failed" : stages.includes("unchecked") ? "unchecked" : audit.result,
    domain,
    records,
    open: stages.length,
    log: audit,
    other_spelling: other?.value?.agreements.length ? otherSpelling(domain) : undefined,
    limits: [LIMIT_OF_WATCHING],
  };
}

/** Each listed record's status, newest first. It reads one page past the `known` ones, since filings can be committed out of order. */
async function listBackTo(
  { service, domain, signal }: Watch,
  known: string[] | undefined,
): Promise<Map<string, string>> {
  const statuses = new Map<string, string>();
  let cursor: string | undefined;
  for (;;) {
    const [isLastPage, before] = [known?.every((address) => statuses.has(address)), statuses.size];
    const page = await withRetries(() => service.list(domain, cursor), { signal });
    for (const { canonical_sha256, status } of page.agreements) statuses.set(canonical_sha256, status);
    if (isLastPage || !page.next || statuses.size === before) return statuses;
    cursor = page.next;
  }
}

/** What is remembered about a domain between runs: a line for each record, with its address and one word. */
interface WatchState {
  /** The newest record that was listed. */
  newest: string | undefined;
  /** The records that are not yet verified in full, each with the stage that was last reported. */
  open: Map<string, string>;
}

const statePath = (folder: string, domain: string) => join(folder, `${domain}.watch-state`);

async function readWatchState(folder: string, domain: string): Promise<WatchState> {
  const text = (await readToChange(statePath(folder, domain)))?.toString() ?? "";
  const open = [...text.matchAll(/^([0-9a-f]{64}) (\w+)/gm)].map(
    ([, address = "", stage = ""]) => [address, stage] as const,
  );
  return { newest: /^newest ([0-9a-f]{64})/m.exec(text)?.[1], open: new Map(open) };
}

function saveWatchState(folder: string, domain: string, { newest, open }: WatchState): Promise<void> {
  const lines = [...(newest ? [["newest", newest]] : []), ...open].map((words) => `${words.join(" ")}\n`);
  return replaceFile(statePath(folder, domain), lines.join(""));
}

function bundleChecker(watch: Watch, audit: LogAudit, head: SignedCheckpoint) {
  const { service, log, logKey, policy, domain, folder, signal } = watch;
  const { network } = watch.bitcoin;
  const headerAt = askingOnce(headerSource(watch.bitcoin, signal));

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
    if (audit.key_source === "given") return logKey;
    return parseCheckpoint(bundle.log.checkpoint).size <= head.size ? bundle.log.key : head.key.text;
  }

  async function judge(address: string, text: string): Promise<BundleCheck> {
    const { report: alone } = await examine(text, readTrust({}));
    const bundle = readShape(BundleShape, text).value;
    if (!bundle || alone.result === "failed") return failure(reasonOf(alone));
    if (alone.canonical_sha256 !== address) return failure("The bundle is another record's.");
    if (!alone.parties.some(({ name }) => name === domain))
      return failure(`The service listed it for ${domain}, which is not one of its parties.`);
    await requireSameHistory(parseCheckpoint(bundle.log.checkpoint));

    const { bitcoin } = bundle;
    const header = bitcoin?.network === network ? await headerAt(bitcoin.height).catch(messageOf) : undefined;
    const block = bitcoin && typeof header === "object" ? { height: bitcoin.height, hash: header.hash } : [];
    const { report } = await examine(text, readTrust({ logKey: logKeysFor(bundle), policy, block }));
    if (report.result === "failed") return failure(reasonOf(report));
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

  return async (address: string): Promise<BundleCheck> => {
    const download = () => service.bundle(address, { pinned: true });
    const text = await withRetries(download, { patienceSeconds: PATIENCE_SECONDS, signal });
    const judged = await judge(address, text).catch((error) => {
      if (!(error instanceof LogFault)) throw error;
      return failure(`Its checkpoint and the audited log contradict each other. ${error.message}`);
    });
    if (judged.stage !== "failed") return { ...judged, file: await saveBundle(folder, address, text) };
    // It is evidence against the service, but must not take a sound bundle's place.
    const file = `${bundlePath(folder, address)}.failed`;
    await replaceFile(file, text);
    return { ...judged, file };
  };
}

const failure = (why: string): BundleCheck => ({ stage: "failed", why });

function checkOfError(error: unknown): BundleCheck {
  if (!(error instanceof ChirographError)) throw error;
  if (error.code === "not_found") return failure("The service listed this record, and now denies having it.");
  return { stage: error.code === "erased" ? "erased" : "unchecked", why: error.message };
}
