// Follows a domain's public agreements: audits the log, and downloads and verifies each new bundle.
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import pLimit from "p-limit";
import { HttpRecorder } from "../client/http-recorder.js";
import { RemoteLog } from "../client/remote-log.js";
import { withRetries } from "../client/retries.js";
import { otherSpelling, readDomain } from "../core/records/look-up.js";
import { replaceFile } from "../disk/durable.js";
import { withLock } from "../disk/lock.js";
import { readToChange } from "../disk/output.js";
import { askingOnce, headerSource } from "../net/bitcoin.js";
import { type Environment, readNetworkSettings } from "../net/settings.js";
import { bundlePath, readSavedBundle } from "./evidence-folder.js";
import { type AuditOptions, auditRemoteLog, type LogAudit } from "./log-audit.js";
import { recordChecker, type Sighting, type Watcher } from "./watch-record.js";

export interface WatchOptions extends Omit<AuditOptions, "stateFile"> {
  domain: string;
  /** Where the bundles and the saved state are kept. */
  folder: string;
  /** Leaves out the problems that an earlier call reported, for a caller that looks again and again. */
  onlyChanges?: boolean;
  onRecord?(record: WatchedRecord): void;
  environment?: Environment;
}

export type WatchedRecord = Sighting & { new: boolean };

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

const UNSEEN =
  "Only public agreements are listed. Unlisted and private records, and receipts, cannot be seen by watching.";
const NOT_YET_CHECKED = "new";
const DOWNLOADS_AT_ONCE = 4;

/** Looks once. Evidence against the log itself is thrown, as by `auditLog`. */
export async function watchDomain(url: string, options: WatchOptions): Promise<WatchReport> {
  const { folder, signal, logKey, policy, environment = process.env } = options;
  const domain = readDomain(options.domain);
  const { bitcoin } = readNetworkSettings(environment);
  const watcher = {
    service: new HttpRecorder(url, { signal }),
    log: new RemoteLog(url, signal),
    trust: { logKey, policy },
    folder,
    network: bitcoin.network,
    headerAt: askingOnce(headerSource(bitcoin, signal)),
    signal,
  };
  await mkdir(folder, { recursive: true });
  // Two runs from cron may overlap.
  return withLock(join(folder, ".lock"), () => lookOnce(watcher, { ...options, domain }));
}

async function lookOnce(
  watcher: Watcher,
  { domain, onlyChanges, onRecord, onProgress }: WatchOptions,
): Promise<WatchReport> {
  const { folder, log, trust, service } = watcher;
  const state = await readWatchState(folder, domain);
  const stateFile = join(folder, "audit-state");
  const { audit, head } = await auditRemoteLog(log, {
    ...trust,
    stateFile,
    onlyNewEntries: true,
    onProgress,
  });
  // One page of the listing tells whether fifty bundles are worth downloading again.
  const awaited = onlyChanges ? [...state.open.keys()] : [];
  const listed = await listBackTo(watcher, domain, state.newest ? [state.newest, ...awaited] : undefined);
  for (const address of [...listed.keys()].reverse()) {
    if (!state.open.has(address) && !(await readSavedBundle(bundlePath(folder, address)))?.bitcoin)
      state.open.set(address, NOT_YET_CHECKED);
  }
  state.newest = listed.keys().next().value ?? state.newest;
  // Saved before the downloads, so that a run that is interrupted forgets no record.
  await saveWatchState(folder, domain, state);

  const check = recordChecker(watcher, audit, head);
  const records: WatchedRecord[] = [];
  await pLimit(DOWNLOADS_AT_ONCE).map([...state.open], async ([address, before]) => {
    if (onlyChanges && before === "pending" && listed.get(address) === "pending_anchor") return;
    const sighting = await check(address);
    const { stage } = sighting;
    if (stage === "verified" || stage === "erased") state.open.delete(address);
    else state.open.set(address, stage);
    // A single run repeats each problem, so that its output explains its exit status.
    if (stage === before && (onlyChanges || stage === "pending")) return;
    const item = { ...sighting, new: before === NOT_YET_CHECKED };
    records.push(item);
    onRecord?.(item);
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
    limits: [UNSEEN],
  };
}

/** Each listed record's status, newest first. It reads one page past the `known` ones, since filings can be committed out of order. */
async function listBackTo(
  { service, signal }: Watcher,
  domain: string,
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
