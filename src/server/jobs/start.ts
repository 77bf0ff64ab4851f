import type { Logger } from "pino";
import { toHex, toUtf8 } from "../../core/base/encoding.js";
import { sha256 } from "../../core/base/platform.js";
import { openLogKey } from "../log-key.js";
import type { Settings } from "../settings.js";
import type { Store } from "../store/store.js";
import { ForkGuard } from "./fork-guard.js";
import { LastCheckpointFile } from "./last-checkpoint-file.js";
import { sealJob } from "./seal.js";
import { Sealer } from "./sealer.js";
import { stampJob } from "./stamp.js";
import { upgradeJob } from "./upgrade.js";
import { witnessJob } from "./witness.js";
import { WitnessPanel } from "./witness-panel.js";

/** Opens the log's key, and makes the jobs that seal, witness and anchor the log. */
export async function startLog(store: Store, settings: Settings, logger: Logger) {
  const panel = await WitnessPanel.open(settings.witnessPolicyFile);
  const held = await openLogKey(settings, store.keys, logger);
  const guard = new ForkGuard(new LastCheckpointFile(settings.dataDir), panel, logger);
  const sealer = new Sealer(store, held, guard, logger);
  const hasWitnesses = panel.witnesses.length > 0;
  if (hasWitnesses) await store.witnesses.askAgain(panel.keys);
  if (!panel.isQuorum(panel.keys))
    logger.warn("the witness policy gives too few witnesses a URL, so no checkpoint can reach its quorum");
  // Only for its effect: a halt is recorded before this process says that it is ready.
  await sealer.objection();
  const [firstKey = held.key] = await store.keys.all();

  return {
    sealer,
    jobs: [
      sealJob(store, sealer, settings.batchSeconds, logger),
      stampJob(store, settings, logger),
      upgradeJob(store, settings, logger),
      ...(hasWitnesses ? [witnessJob(store, panel, sealer, settings.retrySeconds, logger)] : []),
    ],
    witnessStates: () => panel.states(store),
    // These two are the same in every process, and stay so when the key is replaced.
    redisPrefix: `chirograph-${toHex(firstKey.id)}`,
    clientSecret: await store.keys.clientSecret(
      sha256(await held.signer.sign(toUtf8("chirograph client names"))),
    ),
  };
}

export type RunningLog = Awaited<ReturnType<typeof startLog>>;
