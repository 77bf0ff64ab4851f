import { RemoteLog } from "../client/remote-log.js";
import type { JsonReading } from "../core/base/json.js";
import { fitShape } from "../core/base/shape.js";
import { type Check, failed, failingOnBadInput, unchecked, worstOf } from "../core/bundle/checks.js";
import { type Bundle, BundleShape } from "../core/bundle/format.js";
import { type BundleReport, verifyBundle } from "../core/bundle/verify.js";
import { requireExtension } from "../core/log/audit.js";
import { parseCheckpoint, parseLogKey } from "../core/log/checkpoint.js";
import type { AuditorInputs } from "../core/report/verify-file.js";
import { headerSource } from "../net/bitcoin.js";
import { Unreachable } from "../net/download.js";
import { readNetworkSettings } from "../net/settings.js";

/** Adds what the network can say to an offline report. It never turns a failure into anything else. */
export async function confirmOnline(
  reading: JsonReading,
  offline: BundleReport,
  inputs: AuditorInputs,
  logUrl: string | undefined,
): Promise<BundleReport> {
  const shaped = fitShape(BundleShape, reading.value);
  if (shaped.fault) return offline;
  const bundle = shaped.value;
  const report = await withLiveBlock(reading, bundle, offline, inputs);
  if (!logUrl || report.checks.log.result === "failed") return report;

  const log = await withLiveLog(bundle, report.checks.log, logUrl);
  // A log caught forking is no longer one whose word ties keys to domains.
  const { domains } =
    log.result === "failed"
      ? (await verifyBundle(reading.bytes, { keys: inputs.keys })).checks
      : report.checks;
  const checks = { ...report.checks, log, domains };
  const verdict = worstOf(Object.values(checks));
  return { ...report, checks, verdict, block: verdict === "failed" ? null : report.block };
}

async function withLiveBlock(
  reading: JsonReading,
  { bitcoin }: Bundle,
  offline: BundleReport,
  inputs: AuditorInputs,
): Promise<BundleReport> {
  if (!bitcoin || offline.checks.time.result === "failed") return offline;
  const source = readNetworkSettings(process.env).bitcoin;
  try {
    const { hash } = await headerSource(source)(bitcoin.height);
    return await verifyBundle(reading.bytes, { ...inputs, block: { height: bitcoin.height, hash } });
  } catch (error) {
    if (!(error instanceof Unreachable)) throw error;
    if (offline.checks.time.result === "ok") return offline;
    const advice = `Set BITCOIN_ESPLORA_URL or BITCOIN_RPC_URL${source.network === bitcoin.network ? "" : " and BITCOIN_NETWORK"}, or give --block ${bitcoin.height}:HASH.`;
    return {
      ...offline,
      checks: {
        ...offline.checks,
        time: unchecked(`The block could not be looked up (${error.message}). ${advice}`),
      },
    };
  }
}

async function withLiveLog({ log }: Bundle, offline: Check, url: string): Promise<Check> {
  try {
    const live = await failingOnBadInput(async () => {
      const remote = new RemoteLog(url);
      const head = await remote.checkpoint(parseLogKey(log.key));
      await requireExtension(parseCheckpoint(log.checkpoint), head, remote.tile);
      return {
        ...offline,
        why: `${offline.why} The live log, of ${head.size} entries, extends that checkpoint.`,
      };
    });
    return live.result === "failed"
      ? failed(`The live log does not extend the bundle's checkpoint. ${live.why}`)
      : live;
  } catch (error) {
    if (!(error instanceof Unreachable)) throw error;
    return unchecked(
      `${offline.why} But the live log could not be read (${error.message}). Try again, or leave out --log-url.`,
    );
  }
}
