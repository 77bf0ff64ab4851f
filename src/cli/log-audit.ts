// One audit of a log, for `audit` and `watch`.
import { type RemoteLog, type SignedCheckpoint, UnknownSigner } from "../client/remote-log.js";
import { printable } from "../core/base/display.js";
import { InputError, naming } from "../core/base/errors.js";
import { recomputeLog, requireExtension } from "../core/log/audit.js";
import type { LogKey } from "../core/log/checkpoint.js";
import { type JudgedCosignatures, judgeCosignatures } from "../core/log/cosignature.js";
import { parsePolicy, type WitnessPolicy } from "../core/log/policy.js";
import { LogFault } from "../core/log/tiles.js";
import { type TrustedKey, trustedKeys } from "../core/log/trusted-key.js";
import { Unreachable } from "../net/unreachable.js";
import { readAuditState, saveAuditState } from "./audit-state.js";
import { DoesNotHold } from "./errors.js";
import { fromFile } from "./input.js";
import { progressBar } from "./output.js";

export interface TrustFlags {
  logKey?: string[];
  policy?: string;
}

/** What the auditor brings. */
export interface Trust {
  keys: TrustedKey[];
  policy: WitnessPolicy | undefined;
}

export async function readTrust(flags: TrustFlags): Promise<Trust> {
  const policy = flags.policy === undefined ? undefined : await fromFile(flags.policy, parsePolicy);
  return { policy, keys: await naming("--log-key", () => trustedKeys(flags.logKey ?? [], policy)) };
}

export interface Witnessing extends JudgedCosignatures {
  /** Of the checkpoint that they cosigned. */
  size: number;
}

export interface LogAudit {
  head: SignedCheckpoint;
  saved: SignedCheckpoint | undefined;
  keySource: "given" | "state" | "server";
  /** Set if the auditor gave a policy. */
  witnessing: Witnessing | undefined;
  /** False if the log is sound, but too few of the policy's witnesses have cosigned it. */
  hasPassed: boolean;
}

/** Throws DoesNotHold on evidence against the log. The state file is replaced only after a pass. */
export async function auditLog(
  log: RemoteLog,
  trust: Trust,
  { stateFile, onlyNewEntries }: { stateFile?: string; onlyNewEntries?: boolean },
): Promise<LogAudit> {
  const saved = stateFile === undefined ? undefined : await readAuditState(stateFile);
  const keySource = trust.keys.length > 0 ? "given" : saved ? "state" : "server";
  const keys =
    keySource === "given" ? keysOfSavedLog(trust, saved, stateFile) : [saved?.key ?? (await log.key())];
  const bar = progressBar("entries");
  try {
    // Fetched first, so that the newest checkpoint is at least as large.
    const witnessed = trust.policy && (await log.witnessed(saved ? [...keys, saved.key] : keys));
    const head = await log.checkpointSince(
      (witnessed?.size ?? 0) > (saved?.size ?? 0) ? witnessed : saved,
      keys,
    );
    refuseRetiredKey(head, trust);
    const onProgress = (done: number) => bar.update(done, head.size);
    await recomputeLog(head, log.tile, { earlier: saved, onlyNewEntries, onProgress });
    if (witnessed) await requireExtension(witnessed, head, log.tile);

    const witnessing = trust.policy && (await judgeWitnessing(trust.policy, head, witnessed));
    const hasPassed = witnessing?.isQuorumMet ?? true;
    if (hasPassed && stateFile !== undefined) await saveAuditState(stateFile, head);
    return { head, saved, keySource, witnessing, hasPassed };
  } catch (error) {
    if (error instanceof LogFault) throw new DoesNotHold(error.message, { cause: error });
    if (error instanceof UnknownSigner) throw await whatToConfirm(error, log, keys);
    throw error instanceof Unreachable
      ? new Unreachable(`${error.message}. That says nothing against the log.`)
      : error;
  } finally {
    bar.end();
  }
}

/** The keys that are trusted without limit come first, since a checkpoint may carry the lines of several. */
function keysOfSavedLog(
  { keys }: Trust,
  saved: SignedCheckpoint | undefined,
  stateFile: string | undefined,
): LogKey[] {
  const fitting = keys.filter(({ key }) => !saved || key.origin === saved.origin);
  if (fitting.length === 0)
    throw new InputError("wrong_key", `${stateFile} belongs to another log, ${saved?.key.text}.`);
  const isLimited = ({ lastBlock }: TrustedKey) => Number(lastBlock !== undefined);
  return fitting.sort((a, b) => isLimited(a) - isLimited(b)).map(({ key }) => key);
}

/** A live checkpoint is in no block yet, so whoever holds a leaked key could have signed it today. */
function refuseRetiredKey({ key }: SignedCheckpoint, { keys }: Trust): void {
  const lastBlock = keys.find((trusted) => trusted.key.text === key.text)?.lastBlock;
  if (lastBlock === undefined) return;
  throw new InputError(
    "wrong_key",
    `The log's newest checkpoint is signed by ${key.text}, which you trust only up to block ${lastBlock}. Nothing was checked. Get the log's new key from its operator, and add it as another --log-key.`,
  );
}

/** A thief could announce a new key just as the operator can, so it is shown but never followed. */
async function whatToConfirm(
  { origin, message }: UnknownSigner,
  log: RemoteLog,
  keys: LogKey[],
): Promise<Error> {
  const old = keys.find((key) => key.origin === origin);
  if (!old)
    return new InputError(
      "wrong_key",
      `${message}: yours are for ${printable([...new Set(keys.map((key) => key.origin))].join(", "))}. Nothing was checked. Check the URL and the key.`,
    );
  const announced = await log.key().catch(() => undefined);
  const claim =
    announced && !keys.some(({ text }) => text === announced.text)
      ? `The server says that its key is now ${announced.text}, but a thief could say so too.`
      : "The log may have a new key, or someone else may be answering in its place.";
  return new InputError(
    "wrong_key",
    `${message}. Nothing was checked.\n${claim}\nConfirm the new key with the operator, by some other way than this server. Then give both keys: --log-key ${old.text} --log-key NEW_KEY`,
  );
}

/** The newest checkpoint has had little time to collect cosignatures, so the witnessed one may stand in for it. */
async function judgeWitnessing(
  policy: WitnessPolicy,
  head: SignedCheckpoint,
  witnessed: SignedCheckpoint | undefined,
): Promise<Witnessing> {
  const judge = async (checkpoint: SignedCheckpoint) => {
    const judged = await judgeCosignatures(checkpoint, policy);
    const [wrong] = judged.wrong;
    if (wrong)
      throw new LogFault(`The log serves a cosignature by the witness ${wrong.name} that does not verify.`);
    return { ...judged, size: checkpoint.size };
  };
  const [ofHead, ofWitnessed] = [await judge(head), witnessed && (await judge(witnessed))];
  if (!ofWitnessed || ofHead.isQuorumMet) return ofHead;
  return ofWitnessed.isQuorumMet || ofWitnessed.cosigned.length > ofHead.cosigned.length
    ? ofWitnessed
    : ofHead;
}
