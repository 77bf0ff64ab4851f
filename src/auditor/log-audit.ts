// Recomputes a log from its tiles, and proves that it extends the checkpoint that the last audit saved.

import { RemoteLog, type SignedCheckpoint, UnknownSigner } from "../client/remote-log.js";
import { counted, printable, thousands } from "../core/base/display.js";
import { sameBytes, toBase64 } from "../core/base/encoding.js";
import { InputError, naming } from "../core/base/errors.js";
import { AnyString, oneOf, openObject, readShape, valueOrThrow } from "../core/base/shape.js";
import { provenRootAt, recomputeLog, requireExtension } from "../core/log/audit.js";
import {
  isSignedBy,
  type LogKey,
  mayContinue,
  parseCheckpoint,
  parseLogKey,
  stampedText,
} from "../core/log/checkpoint.js";
import { judgeCosignatures } from "../core/log/cosignature.js";
import type { WitnessPolicy } from "../core/log/policy.js";
import { LogFault } from "../core/log/tiles.js";
import type { TrustedKey } from "../core/log/trusted-keys.js";
import { replaceFile } from "../disk/durable.js";
import { readToChange } from "../disk/output.js";
import { Unreachable } from "../net/unreachable.js";
import { requireTrust, type Trust, type VerifyOptions } from "../verify/trust.js";

/** With no log key, the state's key is used, or else the server's word. */
export type LogTrustOptions = Pick<VerifyOptions, "logKey" | "policy">;

export interface AuditOptions extends LogTrustOptions {
  /** Keeps the last checkpoint that passed. If the log later fails, this file is the evidence. */
  stateFile?: string;
  onProgress?(entries: number, size: number): void;
  signal?: AbortSignal;
}

export interface LogAudit {
  /** `unchecked` if the log is sound, but too few of the policy's witnesses have cosigned it. */
  result: "ok" | "unchecked";
  size: number;
  root: string;
  log_key: string;
  key_source: "given" | "state" | "server";
  /** The size of the saved checkpoint that the log extends. */
  extends: number | null;
  /** The key that signed the saved checkpoint, if the log has changed its key or origin since. */
  earlier_key?: string;
  /** Set if a policy was given. */
  witnessed?: Witnessing;
  unused_keys: string[];
}

export interface Witnessing {
  /** Of the checkpoint that they cosigned. */
  size: number;
  quorum_met: boolean;
  cosigned: { name: string; key: string; time: string | null }[];
}

/** Evidence against the log is thrown, with the code `log_fault`. The state file is replaced only after a pass. */
export async function auditLog(url: string, options: AuditOptions = {}): Promise<LogAudit> {
  return (await auditRemoteLog(new RemoteLog(url, options.signal), options)).audit;
}

/** Also gives the checkpoint that passed. */
export async function auditRemoteLog(
  log: RemoteLog,
  { stateFile, onlyNewEntries, onProgress, logKey, policy }: AuditOptions & { onlyNewEntries?: boolean },
): Promise<{ audit: LogAudit; head: SignedCheckpoint }> {
  const trust = requireTrust({ logKey, policy });
  const saved = stateFile === undefined ? undefined : await readState(stateFile);
  const keySource = trust.logKeys.length > 0 ? "given" : saved ? "state" : "server";
  const keys =
    keySource === "given" ? keysOfSavedLog(trust, saved, stateFile) : [saved?.key ?? (await log.key())];
  try {
    if (saved && keys.some(({ origin }) => origin !== saved.origin))
      await requireNothingLost(log, saved, await log.checkpoint(...keys));
    // Fetched first, so that the newest checkpoint is at least as large.
    const cosigned = trust.policy && (await log.witnessed(saved ? [...keys, saved.key] : keys));
    const head = await log.checkpointSince(
      (cosigned?.size ?? 0) > (saved?.size ?? 0) ? cosigned : saved,
      keys,
    );
    refuseRetiredKey(head, trust);
    await recomputeLog(head, log.tile, {
      earlier: saved,
      onlyNewEntries,
      onProgress: (done) => onProgress?.(done, head.size),
    });
    if (cosigned) await requireExtension(cosigned, head, log.tile);

    const witnessed = trust.policy && (await judgeWitnessing(trust.policy, head, cosigned));
    const hasPassed = witnessed?.quorum_met ?? true;
    if (hasPassed && stateFile !== undefined) await saveState(stateFile, head);
    const used = [head.key.text, saved?.key.text];
    const audit: LogAudit = {
      result: hasPassed ? "ok" : "unchecked",
      size: head.size,
      root: toBase64(head.root),
      log_key: head.key.text,
      key_source: keySource,
      extends: saved?.size ?? null,
      earlier_key: saved?.key.text === head.key.text ? undefined : saved?.key.text,
      witnessed,
      unused_keys: trust.logKeys.map(({ key }) => key.text).filter((text) => !used.includes(text)),
    };
    return { audit, head };
  } catch (error) {
    if (error instanceof UnknownSigner) throw await whatToConfirm(error, log, keys);
    throw error instanceof Unreachable
      ? new Unreachable(`${error.message}. That says nothing against the log.`, { cause: error })
      : error;
  }
}

const STATE_SCHEMA = "chirograph-audit-state-v1";
const StateShape = openObject({ schema: oneOf(STATE_SCHEMA), log_key: AnyString, checkpoint: AnyString });

async function readState(path: string): Promise<SignedCheckpoint | undefined> {
  const bytes = await readToChange(path);
  if (!bytes) return undefined;
  return naming(path, async () => {
    const state = valueOrThrow(readShape(StateShape, bytes));
    const saved = { ...parseCheckpoint(state.checkpoint), key: parseLogKey(state.log_key) };
    if (!(await isSignedBy(saved, saved.key)))
      throw new InputError("bad_checkpoint", "The saved checkpoint is not signed by the saved key.");
    return saved;
  });
}

function saveState(path: string, head: SignedCheckpoint): Promise<void> {
  const state = { schema: STATE_SCHEMA, log_key: head.key.text, checkpoint: stampedText(head, head.key) };
  return replaceFile(path, `${JSON.stringify(state, null, 2)}\n`);
}

/** The keys that are trusted without limit come first, since a checkpoint may carry the lines of several. */
function keysOfSavedLog(
  { logKeys }: Trust,
  saved: SignedCheckpoint | undefined,
  stateFile: string | undefined,
): LogKey[] {
  const fitting = logKeys.filter(
    ({ key }) => !saved || key.origin === saved.origin || mayContinue(key.origin, saved.origin),
  );
  if (fitting.length === 0)
    throw new InputError("wrong_key", `${stateFile} belongs to another log, ${saved?.key.text}.`);
  const isLimited = ({ lastBlock }: TrustedKey) => Number(lastBlock !== undefined);
  return fitting.sort((a, b) => isLimited(a) - isLimited(b)).map(({ key }) => key);
}

/** A log that went on under a new origin may have lost the old one's last entries. That is a loss, and no rewriting. */
async function requireNothingLost(
  log: RemoteLog,
  saved: SignedCheckpoint,
  head: SignedCheckpoint,
): Promise<void> {
  if (head.origin === saved.origin) return;
  if (head.size >= saved.size) {
    const root = await provenRootAt(saved.size, head, log.tile);
    // Tiles that do not fit their own checkpoint are found by the audit itself.
    if (!root || sameBytes(root, saved.root)) return;
  }
  const { keys } = await log.keyList().catch(() => ({ keys: [] }));
  const isOf = (origin: string) => (entry: { key: string }) => entry.key.startsWith(`${origin}+`);
  const before = keys.findLast(isOf(saved.origin)) ?? keys[keys.findIndex(isOf(head.origin)) - 1];
  const kept = before && (before.last_size ?? 0);
  const loss =
    kept !== undefined && kept < saved.size && kept <= head.size
      ? `By its own account it kept the first ${thousands(kept)}, so it lost ${counted(saved.size - kept, "entry", "entries")}`
      : `It lost at least ${counted(Math.max(1, saved.size - head.size), "entry", "entries")}`;
  throw new LogFault(
    `The log went on under the origin ${printable(head.origin)}, but does not extend your saved checkpoint of ${counted(saved.size, "entry", "entries")}. ${loss}. Keep the state file as evidence, and name a new one to audit the log from here on.`,
  );
}

/** A live checkpoint is in no block yet, so whoever holds a leaked key could have signed it today. */
function refuseRetiredKey({ key }: SignedCheckpoint, { logKeys }: Trust): void {
  const lastBlock = logKeys.find((trusted) => trusted.key.text === key.text)?.lastBlock;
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
  const old =
    keys.find((key) => key.origin === origin) ?? keys.find((key) => mayContinue(origin, key.origin));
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
  const change =
    old.origin === origin
      ? ""
      : `The log seems to have gone on from ${printable(old.origin)} under a new origin, as it does after its operator has restored a backup.\n`;
  return new InputError(
    "wrong_key",
    `${message}. Nothing was checked.\n${change}${claim}\nConfirm the new key with the operator, by some other way than this server. Then give both keys: --log-key ${old.text} --log-key NEW_KEY`,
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
    const cosigned = judged.cosigned.map(({ witness, time }) => ({
      name: witness.name,
      key: witness.key.text,
      time,
    }));
    return { size: checkpoint.size, quorum_met: judged.isQuorumMet, cosigned };
  };
  const [ofHead, ofWitnessed] = [await judge(head), witnessed && (await judge(witnessed))];
  if (!ofWitnessed || ofHead.quorum_met) return ofHead;
  return ofWitnessed.quorum_met || ofWitnessed.cosigned.length > ofHead.cosigned.length
    ? ofWitnessed
    : ofHead;
}
