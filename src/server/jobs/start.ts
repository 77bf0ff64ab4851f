import type { Logger } from "pino";
import { toHex } from "../../core/base/encoding.js";
import { InputError } from "../../core/base/errors.js";
import { causeOf } from "../../net/unreachable.js";
import { Guard } from "../custody/guard.js";
import { startNewLog } from "../custody/log-key.js";
import type { Settings } from "../settings.js";
import { type Database, isUnavailable } from "../store/database.js";
import { holdsLog } from "../store/scan.js";
import type { Store } from "../store/store.js";
import { sealJob } from "./seal.js";
import { Sealer } from "./sealer.js";
import { stampJob } from "./stamp.js";
import { upgradeJob } from "./upgrade.js";
import { witnessJob } from "./witness.js";
import { WitnessPanel } from "./witness-panel.js";

/** Opens the log or starts a new one, and makes the jobs that seal, witness and anchor it. */
export async function startLog(
  database: Database,
  store: Store,
  settings: Settings,
  { isWorker, logger }: { isWorker: boolean; logger: Logger },
) {
  const panel = await WitnessPanel.open(settings.witnessPolicyFile);
  if (!(await holdsLog(database.sql))) await startNewLog(store, settings);
  const guard = new Guard(store, { ...settings, isWorker, onUnwrittenJournal: warnOnce(logger) });
  const sealer = new Sealer(store, await store.keys.current(), settings.logKeyFile, guard, logger);
  // The journal is applied, and any halt recorded, before this process serves anything.
  await sealer.objection();
  // A halted service serves reads, for which it needs no key.
  if (!sealer.halt) await sealer.loadKey();
  const keys = await store.keys.all();
  const [firstKey = sealer.key] = keys;
  if (settings.logOrigin && !keys.some(({ origin }) => origin === settings.logOrigin))
    throw new InputError(
      "bad_setting",
      `LOG_ORIGIN is ${settings.logOrigin}, but this log began under the origin ${firstKey.origin}, and the setting cannot change that.`,
    );

  const hasWitnesses = panel.witnesses.length > 0;
  if (hasWitnesses) await store.witnesses.askAgain(panel.keys);
  if (!panel.isQuorum(panel.keys))
    logger.warn("the witness policy gives too few witnesses a URL, so no checkpoint can reach its quorum");

  return {
    sealer,
    jobs: [
      sealJob(store, sealer, panel, settings.batchSeconds, logger),
      stampJob(store, settings, logger),
      upgradeJob(store, settings, logger),
      ...(hasWitnesses ? [witnessJob(store, sealer, panel, settings, logger)] : []),
    ],
    witnessStates: () => panel.states(store),
    // These two are the same in every process, and stay so when the key is replaced.
    redisPrefix: `chirograph-${toHex(firstKey.id)}`,
    clientSecret: await store.keys.clientSecret(),
  };
}

export type RunningLog = Awaited<ReturnType<typeof startLog>>;

function warnOnce(logger: Logger): (error: unknown) => void {
  let last: string | undefined;
  return (error) => {
    const why = causeOf(error);
    // The health monitor reports a database that is down.
    if (why !== last && !isUnavailable(error)) logger.warn({ why }, "the journal could not be written");
    last = why;
  };
}
