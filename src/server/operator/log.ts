// The operator's decisions about the log: to start it, to replace its key, and how to go on after a halt.

import { rm } from "node:fs/promises";
import { pino } from "pino";
import type { Signer } from "../../core/base/ed25519.js";
import { InputError, naming } from "../../core/base/errors.js";
import { generatePrivateKey, signerFromPem } from "../../core/base/private-key.js";
import {
  type LogKey,
  logKeyOf,
  nextOrigin,
  parseCheckpoint,
  signCheckpoint,
} from "../../core/log/checkpoint.js";
import { LogFault } from "../../core/log/tiles.js";
import { readIfPresent } from "../../disk/durable.js";
import type { Guard } from "../custody/guard.js";
import { conflictWith } from "../custody/last-checkpoint.js";
import { installKey, startNewLog, wasReplaced } from "../custody/log-key.js";
import { Sealer } from "../jobs/sealer.js";
import { witnessJob } from "../jobs/witness.js";
import { claimsOf, contradictsLog, WitnessPanel, type WitnessStatus } from "../jobs/witness-panel.js";
import type { Settings } from "../settings.js";
import { describeHalt, type Halt, isUnproven } from "../store/custody.js";
import type { Store } from "../store/store.js";
import { haltedError, type Session, withDatabase } from "./access.js";

export const initLog = (settings: Settings): Promise<LogKey> =>
  withDatabase(
    settings,
    async (session) => {
      const key = await startNewLog(session, settings, { isConfirmed: true });
      if (!key)
        throw new InputError("already_exists", "This database already holds a log, so nothing was changed.");
      await session.guard.journal.update(session);
      return key;
    },
    { mayBeNew: true, accepts: "any" },
  );

export interface KeyChange {
  oldKey: LogKey;
  newKey: LogKey;
  pem: Uint8Array | string;
  /** False if the private key was ready-made. */
  isGenerated: boolean;
}

/**
 * Chooses the new key, and changes nothing. It is the one in `newKeyFile`; or the one in the log's key file, if this
 * log has never had it, as after a rotation that was cut short; or else a new one.
 */
export async function planRotation(settings: Settings, newKeyFile?: string): Promise<KeyChange> {
  const [oldKey, known] = await withDatabase(
    settings,
    ({ keys }) => Promise.all([keys.current(), keys.all()]),
    { accepts: "sound" },
  );
  const isNew = ({ publicKey }: Signer) => !known.some((key) => key.publicKey.base64 === publicKey);
  if (!newKeyFile) return chooseKey(oldKey, oldKey.origin, await readIfPresent(settings.logKeyFile), isNew);
  const pem = await readIfPresent(newKeyFile);
  if (!pem) throw new InputError("not_found", `${newKeyFile} does not exist.`);
  if (!isNew(await naming(newKeyFile, () => signerFromPem(pem))))
    throw new InputError(
      "wrong_key",
      `${newKeyFile}: This log has had that key before. The new key must be new to it.`,
    );
  return chooseKey(oldKey, oldKey.origin, pem, isNew);
}

/** Takes `readyMade` if it is a private key that `isFit` accepts, and otherwise makes one. */
function chooseKey(
  oldKey: LogKey,
  origin: string,
  readyMade: Uint8Array | undefined,
  isFit: (signer: Signer) => boolean,
): KeyChange {
  let pem: Uint8Array | string = generatePrivateKey();
  try {
    if (readyMade && isFit(signerFromPem(readyMade))) pem = readyMade;
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
  }
  return {
    oldKey,
    newKey: logKeyOf(origin, signerFromPem(pem).publicKey),
    pem,
    isGenerated: pem !== readyMade,
  };
}

/** Returns the size at which the new key takes over, and where the key file's earlier content was put. */
async function changeKey(session: Session, keyFile: string, { oldKey, newKey, pem }: KeyChange) {
  const result = await session.asOnlySealer(async ({ keys, log, checkpoints, custody }) => {
    if ((await keys.current()).text !== oldKey.text)
      throw new InputError(
        "mismatch",
        "The key was replaced by someone else in the meantime. Nothing was changed.",
      );
    const latest = await checkpoints.latest();
    const conflict = latest && (await conflictWith(latest, log));
    if (conflict) throw new LogFault(`${conflict} Run chirograph check.`);

    const key = await keys.add(newKey);
    if (key.origin !== oldKey.origin) {
      await custody.lift();
      await custody.take();
    }
    if (latest)
      await checkpoints.add(latest.size, key, await signCheckpoint(latest, key, signerFromPem(pem)));
    // Before the commit, so that a process which learns of the new key always finds it in the file.
    return { size: key.fromSize, retiredFile: await installKey(keyFile, pem) };
  });
  await session.guard.journal.update(session);
  return result;
}

/** The origin and the tree stay, and the old key is not needed. */
export const rotateKey = (settings: Settings, change: KeyChange) =>
  withDatabase(settings, (session) => changeKey(session, settings.logKeyFile, change), { accepts: "sound" });

/**
 * Goes on under an origin that nothing has signed for, so no earlier checkpoint can be contradicted. The private key
 * stays, unless it is missing or was replaced. `largestKnown` is the most that the old origin is known to have signed.
 */
export const continueLog = (settings: Settings, { evenIfRetired = false } = {}) =>
  withDatabase(
    settings,
    async (session) => {
      const { keys, custody, guard, halt } = session;
      // A forgotten DATABASE_URL must not revive the embedded database that the log has left.
      if (halt?.cause === "retired" && !evenIfRetired) throw haltedError(halt);
      const [oldKey, known, evidence] = [await keys.current(), await keys.all(), await custody.evidence()];
      const origin = nextOrigin((known[0] ?? oldKey).origin);
      const readyMade = await readIfPresent(settings.logKeyFile);
      const change = chooseKey(oldKey, origin, readyMade, (signer) => !wasReplaced(signer, known));
      const result = await changeKey(session, settings.logKeyFile, change);
      // Nothing in it can be about the new origin, and it would keep this machine from signing.
      if (guard.fileProblem) await rm(guard.file.path, { force: true });
      const largestKnown = Math.max(result.size, ...evidence.map((text) => parseCheckpoint(text).size));
      return { ...change, ...result, largestKnown };
    },
    { accepts: "any" },
  );

interface Resumption {
  halt: Halt | undefined;
  /** The evidence that this store is not the newest, if there is any. */
  objection: string | undefined;
  /** The names of the witnesses that did not answer. */
  unanswered: string[];
}

/** Weighs all the evidence afresh. With `lifts`, and none against it, the store becomes the log's newest. */
export const resumeLog = (settings: Settings, { lifts }: { lifts: boolean }): Promise<Resumption> =>
  withDatabase(
    settings,
    async (session) => {
      const { guard, halt } = session;
      if (!halt) return { halt, objection: guard.fileProblem, unanswered: [] };
      if (!isUnproven(halt) && halt.cause !== "witnesses")
        return { halt, objection: describeHalt(halt), unanswered: [] };
      if (!settings.witnessPolicyFile && (await session.witnesses.anyHasSeenLog()))
        throw new InputError(
          "bad_setting",
          'This log has witnesses, which must be asked first. Set WITNESS_POLICY_FILE as the service has it. If the log no longer has any, name a policy whose only line is "quorum none".',
        );
      const states = await askWitnesses(session, guard, settings);
      const objection = guard.fileProblem ?? objectionOf(states);
      const unanswered = states.filter(({ problem }) => problem).map(({ witness }) => witness.name);
      if (lifts && !objection)
        await session.asOnlySealer(async ({ custody }) => {
          await custody.lift("witnesses", "new_timeline");
          await custody.take();
        });
      return { halt, objection, unanswered };
    },
    { accepts: "any" },
  );

/** One witness among several never halts a log, but its word is enough to keep a halted one from resuming. */
function objectionOf(states: WitnessStatus[]): string | undefined {
  const claims = claimsOf(states.filter(contradictsLog));
  return claims ? describeHalt({ cause: "witnesses", why: `The witness ${claims}.` }) : undefined;
}

/** Asks every witness once, now. A quorum that contradicts the store halts it. */
export async function askWitnesses(store: Store, guard: Guard, settings: Settings) {
  const panel = await WitnessPanel.open(settings.witnessPolicyFile);
  const logger = pino({ level: "silent" });
  const sealer = new Sealer(store, await store.keys.current(), settings.logKeyFile, guard, logger);
  const job = witnessJob(store, sealer, panel, { ...settings, witnessSeconds: 0 }, logger);
  await store.witnesses.askNow(panel.keys);
  await Promise.all((await job.due()).map((id) => job.run(id)));
  return panel.states(store);
}
