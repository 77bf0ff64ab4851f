import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { type WatchedRecord, type WatchReport, watchDomain } from "../../auditor/watch.js";
import { ServiceError } from "../../client/http-recorder.js";
import { counted, quoted } from "../../core/base/display.js";
import { naming } from "../../core/base/errors.js";
import { readDomain } from "../../core/records/look-up.js";
import { Unreachable } from "../../net/unreachable.js";
import { untilSignalled } from "../exit.js";
import {
  countArgument,
  exitsWith,
  folderArgument,
  logKeyFlag,
  once,
  onlyOnce,
  policyFlag,
  withJson,
} from "../flags.js";
import {
  EXIT,
  type Exit,
  type JsonOption,
  mention,
  type OptionalLine,
  progressBar,
  report,
  say,
  sayJsonLine,
} from "../output.js";
import { describeAudit, type LogTrustFlags, logTrustIn } from "./audit.js";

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
      once(folderArgument),
    )
    .addOption(logKeyFlag())
    .addOption(policyFlag())
    .option("--follow", "keep watching until stopped")
    .option("--interval <seconds>", "with --follow: the pause between looks", countArgument, 10)
    .action(exitsWith(watch));
}

interface WatchFlags extends JsonOption, LogTrustFlags {
  domain: string;
  out: string;
  follow?: boolean;
  interval: number;
}

async function watch(url: string, flags: WatchFlags): Promise<Exit> {
  const stopping = new AbortController();
  const { signal } = stopping;
  const bar = progressBar("entries");
  const options = {
    ...(await logTrustIn(flags)),
    domain: await naming("--domain", () => readDomain(flags.domain)),
    folder: flags.out,
    onlyChanges: flags.follow,
    onRecord: flags.json ? undefined : sayRecord,
    onProgress: (done: number, size: number) => (done < size ? bar.update(done, size) : bar.end()),
    signal,
  };
  const look = () => watchDomain(url, options).finally(bar.end);
  if (!flags.follow) {
    const found = await look();
    report(flags, found, ...describe(found));
    return EXIT[found.result];
  }

  void untilSignalled().then(() => stopping.abort());
  let last: WatchReport | undefined;
  while (!signal.aborted) {
    try {
      const found = await look();
      const isWorthSaying = found.records.length > 0 || found.log.result !== last?.log.result;
      if (isWorthSaying && flags.json) sayJsonLine(found);
      else if (isWorthSaying) say(...describe(found));
      last = found;
    } catch (error) {
      if (signal.aborted) break;
      if (!(error instanceof Unreachable || error instanceof ServiceError)) throw error;
      mention(`warning: ${error.message} (trying again in ${counted(flags.interval, "second")})`);
    }
    await sleep(Math.max(flags.interval, 1) * 1000, undefined, { signal }).catch(() => {});
  }
  return EXIT[last?.result ?? "unchecked"];
}

function sayRecord({ canonical_sha256, stage, why, parties, subject, new: isNew }: WatchedRecord): void {
  const about = parties ? [`  ${parties.join(" and ")}: ${quoted(subject ?? "")}`] : [];
  say(`${isNew ? "new, " : ""}${stage}  ${canonical_sha256}`, ...about, `  ${why}`);
}

function describe({ domain, records, open, log, other_spelling, limits }: WatchReport): OptionalLine[] {
  const fresh = counted(records.filter((record) => record.new).length, "new public agreement");
  return [
    records.length > 0 && "",
    `${domain}: ${fresh}${open > 0 ? `; ${counted(open, "bundle")} not yet verified in full` : ""}.`,
    other_spelling &&
      `Nothing is listed for ${domain}, but something is for ${other_spelling}, which is another party.`,
    ...describeAudit(log),
    ...limits,
  ];
}
