import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import pLimit from "p-limit";
import { HttpRecorder } from "../../client/http-recorder.js";
import { RemoteLog } from "../../client/remote-log.js";
import { ServiceError, withRetries } from "../../client/retries.js";
import { counted, quoted } from "../../core/base/display.js";
import { naming } from "../../core/base/errors.js";
import { otherSpelling, readDomain } from "../../core/records/look-up.js";
import { withLock } from "../../disk/lock.js";
import { askingOnce, headerSource } from "../../net/bitcoin.js";
import { readNetworkSettings } from "../../net/settings.js";
import { Unreachable } from "../../net/unreachable.js";
import { bundlePath, readSavedBundle } from "../evidence-folder.js";
import {
  countArgument,
  exitsWith,
  folderArgument,
  logKeyFlag,
  onlyOnce,
  policyFlag,
  withJson,
} from "../flags.js";
import { auditLog, type LogAudit, readTrust, type TrustFlags } from "../log-audit.js";
import { EXIT, type Exit, type JsonOption, mention, say, sayJson, sayJsonLine } from "../output.js";
import { untilSignalled } from "../signals.js";
import { recordChecker, type Sighting, type Watcher } from "../watch-record.js";
import { readWatchState, saveWatchState } from "../watch-state.js";
import { auditDocument, describeAudit } from "./audit.js";

export function define(command: Command): void {
  withJson(command)
    .argument("<url>")
    .requiredOption(
      "--domain <domain>",
      "the party to watch; its unlisted and private records cannot be seen",
      onlyOnce,
    )
    .requiredOption(
      "-o, --out <folder>",
      "where the bundles and the saved state are kept",
      (text, earlier?: string) => onlyOnce(folderArgument(text), earlier),
    )
    .addOption(logKeyFlag())
    .addOption(policyFlag())
    .option("--follow", "keep watching until stopped")
    .option("--interval <seconds>", "with --follow: the pause between looks", countArgument, 10)
    .action(exitsWith(watch));
}

interface WatchFlags extends JsonOption, TrustFlags {
  domain: string;
  out: string;
  follow?: boolean;
  interval: number;
}

type News = Sighting & { new: boolean };

interface Round {
  audit: LogAudit;
  news: News[];
  /** The stage of each record that is not yet verified in full. */
  open: string[];
  /** Set if nothing is listed for the domain, but something is for this spelling of it. */
  suggestion: string | undefined;
}

const UNSEEN =
  "Only public agreements are listed. Unlisted and private records, and receipts, cannot be seen by watching.";
const NOT_YET_CHECKED = "new";
const DOWNLOADS_AT_ONCE = 4;

async function watch(url: string, flags: WatchFlags): Promise<Exit> {
  const domain = await naming("--domain", () => readDomain(flags.domain));
  const { bitcoin } = readNetworkSettings(process.env);
  const stopping = new AbortController();
  const { signal } = stopping;
  const [service, log, trust] = [
    new HttpRecorder(url, { signal }),
    new RemoteLog(url, signal),
    await readTrust(flags),
  ];
  await mkdir(flags.out, { recursive: true });
  const look = (onNews: (news: News) => void) => {
    const headerAt = askingOnce(headerSource(bitcoin, signal));
    const watcher = { service, log, trust, folder: flags.out, network: bitcoin.network, headerAt, signal };
    // Two runs from cron may overlap.
    return withLock(join(flags.out, ".lock"), () =>
      lookOnce(watcher, domain, { isFollowing: flags.follow === true, onNews }),
    );
  };
  const onNews = flags.json ? () => {} : sayNews;

  if (!flags.follow) {
    const round = await look(onNews);
    if (flags.json) sayJson(documentOf(domain, round));
    else say(...describeRound(domain, round));
    return exitOf(round);
  }

  void untilSignalled().then(() => stopping.abort());
  let last: Round | undefined;
  while (!signal.aborted) {
    try {
      const round = await look(onNews);
      const isWorthSaying = !last || round.news.length > 0 || round.audit.hasPassed !== last.audit.hasPassed;
      if (isWorthSaying && flags.json) sayJsonLine(documentOf(domain, round));
      else if (isWorthSaying) say(...describeRound(domain, round));
      last = round;
    } catch (error) {
      if (signal.aborted) break;
      if (!(error instanceof Unreachable || error instanceof ServiceError)) throw error;
      mention(`warning: ${error.message} (trying again in ${counted(flags.interval, "second")})`);
    }
    await sleep(Math.max(flags.interval, 1) * 1000, undefined, { signal }).catch(() => {});
  }
  return last ? exitOf(last) : EXIT.unchecked;
}

async function lookOnce(
  watcher: Watcher,
  domain: string,
  { isFollowing, onNews }: { isFollowing: boolean; onNews: (news: News) => void },
): Promise<Round> {
  const { folder, log, trust, service } = watcher;
  const state = await readWatchState(folder, domain);
  const audit = await auditLog(log, trust, { stateFile: join(folder, "audit-state"), onlyNewEntries: true });
  // One page of the listing tells whether fifty bundles are worth downloading again.
  const awaited = isFollowing ? [...state.open.keys()] : [];
  const listed = await listBackTo(watcher, domain, state.newest ? [state.newest, ...awaited] : undefined);
  for (const address of [...listed.keys()].reverse()) {
    if (!state.open.has(address) && !(await readSavedBundle(bundlePath(folder, address)))?.bitcoin)
      state.open.set(address, NOT_YET_CHECKED);
  }
  state.newest = listed.keys().next().value ?? state.newest;
  // Saved before the downloads, so that a run that is interrupted forgets no record.
  await saveWatchState(folder, domain, state);

  const check = recordChecker(watcher, audit);
  const news: News[] = [];
  await pLimit(DOWNLOADS_AT_ONCE).map([...state.open], async ([address, before]) => {
    if (isFollowing && before === "pending" && listed.get(address) === "pending_anchor") return;
    const sighting = await check(address);
    const { stage } = sighting;
    if (stage === "verified" || stage === "erased") state.open.delete(address);
    else state.open.set(address, stage);
    // A single run repeats each problem, so that its output explains its exit status.
    if (stage === before && (isFollowing || stage === "pending")) return;
    const item = { ...sighting, new: before === NOT_YET_CHECKED };
    news.push(item);
    onNews(item);
  });
  await saveWatchState(folder, domain, state);

  const other = listed.size === 0 ? await service.list(otherSpelling(domain)) : undefined;
  const suggestion = other?.value?.agreements.length ? otherSpelling(domain) : undefined;
  return { audit, news, open: [...state.open.values()], suggestion };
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

function sayNews({ canonical_sha256, stage, why, parties, subject, new: isNew }: News): void {
  const about = parties ? [`  ${parties.join(" and ")}: ${quoted(subject ?? "")}`] : [];
  say(`${isNew ? "new, " : ""}${stage}  ${canonical_sha256}`, ...about, `  ${why}`);
}

const documentOf = (domain: string, { audit, news, open, suggestion }: Round) => ({
  domain,
  records: news,
  open: open.length,
  log: auditDocument(audit),
  other_spelling: suggestion,
  limits: [UNSEEN],
});

function describeRound(domain: string, { audit, news, open, suggestion }: Round): string[] {
  const fresh = counted(news.filter((item) => item.new).length, "new public agreement");
  return [
    ...(news.length > 0 ? [""] : []),
    `${domain}: ${fresh}${open.length > 0 ? `; ${counted(open.length, "bundle")} not yet verified in full` : ""}.`,
    ...(suggestion
      ? [`Nothing is listed for ${domain}, but something is for ${suggestion}, which is another party.`]
      : []),
    ...describeAudit(audit),
    UNSEEN,
  ];
}

function exitOf({ audit, open }: Round): Exit {
  if (open.includes("failed")) return EXIT.failed;
  return open.includes("unchecked") || !audit.hasPassed ? EXIT.unchecked : EXIT.ok;
}
