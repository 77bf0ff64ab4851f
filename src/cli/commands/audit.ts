import type { Command } from "commander";
import { auditLog, type LogAudit, type LogTrustOptions, type Witnessing } from "../../auditor/log-audit.js";
import { counted, thousands } from "../../core/base/display.js";
import { requireTrust } from "../../verify/trust.js";
import { exitsWith, logKeyFlag, onlyOnce, policyFlag, withJson } from "../flags.js";
import { readInput } from "../input.js";
import { EXIT, type Exit, type JsonOption, progressBar, report } from "../output.js";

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
export async function logTrustIn({ logKey, policy: name }: LogTrustFlags): Promise<LogTrustOptions> {
  const options = {
    logKey,
    policy: name === undefined ? undefined : { name, content: await readInput(name) },
  };
  requireTrust(options, { logKey: "--log-key" });
  return options;
}

async function audit(url: string, flags: JsonOption & LogTrustFlags & { state?: string }): Promise<Exit> {
  const bar = progressBar("entries");
  const options = { ...(await logTrustIn(flags)), stateFile: flags.state, onProgress: bar.update };
  const found = await auditLog(url, options).finally(bar.end);
  report(
    flags,
    found,
    ...describeAudit(found),
    ...found.unused_keys.map(
      (key) => `Not used: the log key ${key}, which signed none of these checkpoints.`,
    ),
  );
  return EXIT[found.result];
}

const entries = (count: number) => counted(count, "entry", "entries");

export function describeAudit(audit: LogAudit): string[] {
  const { size, root, witnessed } = audit;
  const ownClaim = `Not checked: whose log this is. The key is the server's own claim, ${audit.log_key}; give yours as --log-key.`;
  return [
    `The log's ${entries(size)} ${size === 1 ? "gives" : "give"} its signed root, ${root}.`,
    ...describeHistory(audit),
    ...(witnessed ? describeWitnessing(witnessed, size) : []),
    ...(audit.key_source === "server" ? [ownClaim] : []),
  ];
}

function describeHistory({ extends: savedSize, earlier_key, log_key }: LogAudit): string[] {
  if (savedSize === null)
    return [
      "Not checked: that it was never rewritten. That takes a checkpoint saved by an earlier run, as with `audit --state`.",
    ];
  return [
    `It extends the saved checkpoint of ${entries(savedSize)}.`,
    ...(earlier_key ? [`The log's key has changed since then, from ${earlier_key} to ${log_key}.`] : []),
  ];
}

function describeWitnessing({ size, cosigned, quorum_met }: Witnessing, logSize: number): string[] {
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
    ...(size < logSize ? [rest] : []),
  ];
}
