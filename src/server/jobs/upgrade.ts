import { LRUCache } from "lru-cache";
import type { Logger } from "pino";
import type { BlockHeader, HeaderSource } from "../../core/ots/block-header.js";
import { OtsError } from "../../core/ots/wire.js";
import { type BitcoinSource, headerSource } from "../../net/bitcoin.js";
import { Unreachable } from "../../net/download.js";
import { type Upgrade, upgradeBranch } from "../../net/upgrade.js";
import type { DueBranch } from "../store/anchoring.js";
import type { Batch } from "../store/batches.js";
import { BITCOIN_SOURCE } from "../store/health.js";
import type { Store } from "../store/store.js";
import { merging } from "./batch-proof.js";
import { backOff, DAY_SECONDS, type Job, MAX_DUE } from "./job.js";

const GIVE_UP_SECONDS = 7 * DAY_SECONDS;

/** Bitcoin's blocks have been harder than this since 2017. The protocol's own floor can be met on a laptop. */
const EASIEST_RECENT_TARGET = 2n ** 184n;

/** Hundreds of batches end in one block, so its header is remembered, though not for long enough to outlast a lie. */
function recentHeaders(source: BitcoinSource, seconds: number): HeaderSource {
  const fetchHeader = headerSource(source);
  const headers = new LRUCache<number, Promise<BlockHeader>>({ max: 256, ttl: Math.ceil(seconds * 1000) });
  return async (height) => {
    const asked = headers.get(height) ?? fetchHeader(height);
    if (!headers.has(height)) headers.set(height, asked);
    const header = await asked;
    if (source.network === "mainnet" && header.target > EASIEST_RECENT_TARGET) {
      throw new Unreachable("The Bitcoin source gave a header far too easy for a recent block");
    }
    return header;
  };
}

export function upgradeJob(
  store: Store,
  { bitcoin, upgradeSeconds }: { bitcoin: BitcoinSource; upgradeSeconds: number },
  logger: Logger,
): Job {
  const headerAt = recentHeaders(bitcoin, Math.min(60, upgradeSeconds));

  async function collect(branch: DueBranch, batch: Batch): Promise<Upgrade> {
    const upgrade = await upgradeBranch({ uri: branch.uri, message: branch.commitment }, headerAt);
    if (upgrade.result !== "anchored") return upgrade;
    try {
      const anchor = { network: bitcoin.network, height: upgrade.height, header: upgrade.header.hex };
      await store.anchoring.anchorBranch(branch, anchor, merging(batch, upgrade.branch, "upgrade"));
      return upgrade;
    } catch (error) {
      if (error instanceof OtsError) return { result: "error", why: error.message };
      throw error;
    }
  }

  async function report({ calendar, size }: DueBranch, upgrade: Upgrade): Promise<void> {
    const { result } = upgrade;
    const wrong = "wrong" in upgrade ? upgrade.wrong : 0;
    if (result === "anchored")
      logger.info({ calendar, size, height: upgrade.height, network: bitcoin.network }, "anchored");
    if ("why" in upgrade) logger.warn({ calendar, size, why: upgrade.why }, "upgrading failed");
    if (wrong > 0)
      logger.warn({ calendar, size }, "an attestation does not match its block, and was dropped");
    await store.health.noteAnswer(calendar, { isUp: result !== "error" && result !== "wrong", wrong });
    if (result !== "error" && result !== "pending")
      await store.health.noteAnswer(BITCOIN_SOURCE, { isUp: result !== "unchecked" });
  }

  return {
    name: "upgrade",
    concurrency: 16,
    due: async () => (await store.anchoring.dueBranches(MAX_DUE)).map(String),
    async run(id) {
      const branch = await store.anchoring.branchIfDue(Number(id));
      const batch = branch && (await store.batches.bySize(branch.size));
      if (!batch) return;
      const upgrade = await collect(branch, batch);
      const { result } = upgrade;
      // An outage, ours or theirs, never costs a batch its only early anchor.
      const isHopeless = batch.anchored || result === "pending" || result === "wrong";
      if (result !== "anchored" && isHopeless && branch.ageSeconds > GIVE_UP_SECONDS)
        await store.anchoring.abandonBranch(branch.id);
      else if (result !== "anchored") {
        await store.anchoring.postponeBranch(
          branch.id,
          result === "unchecked" ? result : "pending",
          backOff(upgradeSeconds, branch.attempts + 1),
        );
      }
      await report(branch, upgrade);
    },
  };
}
