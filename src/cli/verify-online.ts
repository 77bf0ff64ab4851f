// What the network adds to a bundle's checks. It never turns a failure into anything else.
import { RemoteLog } from "../client/remote-log.js";
import { type Check, failed, failingOnBadInput, unchecked } from "../core/base/checks.js";
import { checkDomains } from "../core/bundle/domains.js";
import type { Bundle } from "../core/bundle/format.js";
import type { AuditorInputs } from "../core/bundle/inputs.js";
import type { BundleParts } from "../core/bundle/parts.js";
import { type BundleChecks, checkBundle } from "../core/bundle/verify.js";
import { requireExtension } from "../core/log/audit.js";
import { parseCheckpoint, parseLogKey } from "../core/log/checkpoint.js";
import { headerSource } from "../net/bitcoin.js";
import { Unreachable } from "../net/download.js";
import { readNetworkSettings } from "../net/settings.js";

export const checkingOnline =
  (logUrl: string | undefined) =>
  async (parts: BundleParts, inputs: AuditorInputs): Promise<BundleChecks> => {
    const checks = await withLiveBlock(parts, inputs);
    if (!logUrl || parts.log.fault || checks.log.result === "failed") return checks;
    const log = await withLiveLog(parts.log.value, checks.log, logUrl);
    if (log.result !== "failed") return { ...checks, log };
    // The word of a log that was caught forking no longer ties keys to domains.
    return {
      ...checks,
      log,
      domains: await failingOnBadInput(() => checkDomains(parts, inputs, { ...checks, log })),
    };
  };

async function withLiveBlock(parts: BundleParts, inputs: AuditorInputs): Promise<BundleChecks> {
  const offline = await checkBundle(parts, inputs);
  const bitcoin = parts.anchor.value?.bitcoin;
  if (!bitcoin || offline.time.result === "failed") return offline;
  const source = readNetworkSettings(process.env).bitcoin;
  try {
    const { hash } = await headerSource(source)(bitcoin.height);
    return await checkBundle(parts, {
      ...inputs,
      blocks: [...inputs.blocks, { height: bitcoin.height, hash }],
    });
  } catch (error) {
    if (!(error instanceof Unreachable)) throw error;
    if (offline.time.result === "ok") return offline;
    const advice = `Set BITCOIN_ESPLORA_URL or BITCOIN_RPC_URL${source.network === bitcoin.network ? "" : " and BITCOIN_NETWORK"}, or give --block ${bitcoin.height}:HASH.`;
    return { ...offline, time: unchecked(`The block could not be looked up (${error.message}). ${advice}`) };
  }
}

async function withLiveLog({ log }: Pick<Bundle, "log">, offline: Check, url: string): Promise<Check> {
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
