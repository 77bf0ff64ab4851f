import type { Command } from "commander";
import { auditLog, type LogAudit, type LogTrustOptions, type Witnessing } from "../../auditor/log-audit.js";
import { counted, thousands } from "../../core/base/display.js";
import { requireTrust } from "../../verify/trust.js";
import { exitsWith, logKeyFlag, onlyOnce, policyFlag, withJson } from "../flags.js";
import { namedInput } from "../input.js";
import { EXIT, type Exit, type JsonOption, type OptionalLine, report, withProgress } from "../output.js";

export function define(command: Command): void {
  withJson(command)
    .argument("<url>")
    .addOption(logKeyFlag())
    .addOption(policyFlag())
    .option(
      "--state <file>",
      "prove that the log extends the checkpoint saved here, then save the new one",
      onlyOnce,
    )
    .action(exitsWith(audit));
}

export interface LogTrustFlags {
  logKey?: string[];
  policy?: string;
}

/** Reads both once here, so that a mistake is reported with the name of its flag or file. */
export async function logTrustIn({ logKey, policy }: LogTrustFlags): Promise<LogTrustOptions> {
  const options = { logKey, policy: policy === undefined ? undefined : await namedInput(policy) };
  requireTrust(options, { logKey: "--log-key" });
  return options;
}

async function audit(url: string, flags: JsonOption & LogTrustFlags & { state?: string }): Promise<Exit> {
  const options = { ...(await logTrustIn(flags)), stateFile: flags.state };
  const found = await withProgress("entries", (onProgress) => auditLog(url, { ...options, onProgress }));
  const unused = found.unused_keys.map(
    (key) => `Not used: the log key ${key}, which signed none of these checkpoints.`,
  );
  report(flags, found, ...describeAudit(found), ...unused);
  return EXIT[found.result];
}

const entries = (count: number) => counted(count, "entry", "entries");

export function describeAudit(audit: LogAudit): OptionalLine[] {
  const { size, root, witnessed, extends: savedSize, earlier_key, log_key } = audit;
  return [
    `The log's ${entries(size)} ${size === 1 ? "gives" : "give"} its signed root, ${root}.`,
    savedSize === null
      ? "Not checked: that it was never rewritten. That takes a checkpoint saved by an earlier run, as with `audit --state`."
      : `It extends the saved checkpoint of ${entries(savedSize)}.`,
    earlier_key && `The log's key has changed since then, from ${earlier_key} to ${log_key}.`,
    ...(witnessed ? describeWitnessing(witnessed, size) : []),
    audit.key_source === "server" &&
      `Not checked: whose log this is. The key is the server's own claim, ${log_key}; give yours as --log-key.`,
  ];
}

function describeWitnessing({ size, cosigned, quorum_met }: Witnessing, logSize: number): OptionalLine[] {
  const cosigners = cosigned.map(({ name, time }) => `  cosigned by ${name}${time ? ` at ${time}` : ""}`);
  if (!quorum_met)
    return [
      `Not checked: that others see this same log. Your policy's quorum is not met: ${counted(cosigned.length, "witness", "witnesses")} cosigned.`,
      ...cosigners,
    ];
  const rest = `Not checked: that others see the same entries after the first ${thousands(size)}, which no quorum has cosigned yet.`;
  return [
    `The checkpoint of ${entries(size)} meets your policy's quorum.`,
    ...cosigners,
    size < logSize && rest,
  ];
}
