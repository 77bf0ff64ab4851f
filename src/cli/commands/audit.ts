import type { Command } from "commander";
import { RemoteLog } from "../../client/remote-log.js";
import { counted, thousands } from "../../core/base/display.js";
import { toBase64 } from "../../core/base/encoding.js";
import { exitsWith, logKeyFlag, onlyOnce, policyFlag, withJson } from "../flags.js";
import { auditLog, type LogAudit, readTrust, type TrustFlags, type Witnessing } from "../log-audit.js";
import { EXIT, type Exit, type JsonOption, report } from "../output.js";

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

const entries = (count: number) => counted(count, "entry", "entries");

async function audit(url: string, flags: JsonOption & TrustFlags & { state?: string }): Promise<Exit> {
  const trust = await readTrust(flags);
  const result = await auditLog(new RemoteLog(url), trust, { stateFile: flags.state });
  const { head, saved } = result;
  const unused = trust.keys
    .map(({ key }) => key.text)
    .filter((text) => text !== head.key.text && text !== saved?.key.text);
  report(
    flags,
    { ...auditDocument(result), unused_keys: unused },
    ...describeAudit(result),
    ...unused.map((text) => `Not used: the log key ${text}, which signed none of these checkpoints.`),
  );
  return result.hasPassed ? EXIT.ok : EXIT.unchecked;
}

export const auditDocument = ({ head, saved, keySource, witnessing, hasPassed }: LogAudit) => ({
  result: hasPassed ? "ok" : "unchecked",
  size: head.size,
  root: toBase64(head.root),
  log_key: head.key.text,
  key_source: keySource,
  extends: saved?.size ?? null,
  witnessed: witnessing && {
    size: witnessing.size,
    quorum_met: witnessing.isQuorumMet,
    cosigned: witnessing.cosigned.map(({ witness, time }) => ({
      name: witness.name,
      key: witness.key.text,
      time,
    })),
  },
});

export function describeAudit(audit: LogAudit): string[] {
  const { head, witnessing, keySource } = audit;
  const ownClaim = `Not checked: whose log this is. The key is the server's own claim, ${head.key.text}; give yours as --log-key.`;
  return [
    `The log's ${entries(head.size)} ${head.size === 1 ? "gives" : "give"} its signed root, ${toBase64(head.root)}.`,
    ...describeHistory(audit),
    ...(witnessing ? describeWitnessing(witnessing, head.size) : []),
    ...(keySource === "server" ? [ownClaim] : []),
  ];
}

function describeHistory({ head, saved }: LogAudit): string[] {
  if (!saved)
    return [
      "Not checked: that it was never rewritten. That takes a checkpoint saved by an earlier run, as with `audit --state`.",
    ];
  const change = `The log's key has changed since then, from ${saved.key.text} to ${head.key.text}.`;
  return [
    `It extends the saved checkpoint of ${entries(saved.size)}.`,
    ...(saved.key.text === head.key.text ? [] : [change]),
  ];
}

function describeWitnessing({ size, cosigned, isQuorumMet }: Witnessing, logSize: number): string[] {
  const cosigners = cosigned.map(({ witness, time }) => `  cosigned by ${witness.name} at ${time}`);
  if (!isQuorumMet)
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
