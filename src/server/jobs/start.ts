import type { Logger } from "pino";
import { toHex, toUtf8 } from "../../core/base/encoding.js";
import { sha256 } from "../../core/base/platform.js";
import { openLogKey } from "../log-key.js";
import type { Settings } from "../settings.js";
import type { Store } from "../store/store.js";
import { LastCheckpointFile } from "./last-checkpoint-file.js";
import { sealJob } from "./seal.js";
import { Sealer } from "./sealer.js";
import { stampJob } from "./stamp.js";
import { upgradeJob } from "./upgrade.js";

/** Opens the log's key, and makes the jobs that seal and anchor the log. */
export async function startLog(store: Store, settings: Settings, logger: Logger) {
  const { key, signer } = await openLogKey(settings, store.keys);
  const sealer = new Sealer(store, key, signer, new LastCheckpointFile(settings.dataDir), logger);
  return {
    sealer,
    jobs: [
      sealJob(store, sealer, settings.batchSeconds, logger),
      stampJob(store, settings, logger),
      upgradeJob(store, settings, logger),
    ],
    redisPrefix: `chirograph-${toHex(sealer.key.id)}`,
    // The same in every process, and known to nobody without the log key.
    clientSecret: sha256(await signer.sign(toUtf8("chirograph client names"))),
  };
}

export type RunningLog = Awaited<ReturnType<typeof startLog>>;
