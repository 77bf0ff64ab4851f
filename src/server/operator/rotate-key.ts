// Replaces the log's key. The origin and the tree stay, and the old key is not needed.
import { mkdir, realpath, rename } from "node:fs/promises";
import { dirname } from "node:path";
import type { Signer } from "../../core/base/ed25519.js";
import { randomHex } from "../../core/base/encoding.js";
import { InputError, naming } from "../../core/base/errors.js";
import { generatePrivateKey, signerFromPem } from "../../core/base/private-key.js";
import { type LogKey, logKeyOf, signCheckpoint } from "../../core/log/checkpoint.js";
import { LogFault } from "../../core/log/tiles.js";
import { createFile, flush, readIfPresent } from "../../disk/durable.js";
import { conflictWith } from "../jobs/last-checkpoint-file.js";
import type { Database } from "../store/database.js";
import type { NumberedKey } from "../store/keys.js";
import { logHistoryOn, logWritersOn } from "../store/log-store.js";

export interface Rotation {
  keyFile: string;
  oldKey: NumberedKey;
  newKey: LogKey;
  pem: Uint8Array;
  signer: Signer;
  /** False if the key was ready-made. */
  isGenerated: boolean;
}

/**
 * Chooses the new key, and changes nothing. It is the one in `newKeyFile`; or the one in `keyFile`, if this log
 * has never had it, as after a rotation that was cut short; or else a new one.
 */
export async function planRotation(
  database: Database,
  keyFile: string,
  newKeyFile?: string,
): Promise<Rotation> {
  const { keys } = logHistoryOn(database.sql);
  const [oldKey, known] = [await keys.current(), await keys.all()];
  const planFor = (pem: Uint8Array, isGenerated = false): Rotation => {
    const signer = signerFromPem(pem);
    const newKey = logKeyOf(oldKey.origin, signer.publicKey);
    if (known.some(({ text }) => text === newKey.text))
      throw new InputError("wrong_key", "This log has had that key before. The new key must be new to it.");
    return { keyFile, oldKey, newKey, pem, signer, isGenerated };
  };

  const readyMade = await readIfPresent(newKeyFile ?? keyFile);
  if (newKeyFile) {
    if (!readyMade) throw new InputError("not_found", `${newKeyFile} does not exist.`);
    return naming(newKeyFile, () => planFor(readyMade));
  }
  try {
    if (readyMade) return planFor(readyMade);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
  }
  return planFor(Buffer.from(generatePrivateKey()), true);
}

/** Returns the size at which the new key takes over, and where the file's earlier content was put. */
export async function rotateKey(
  database: Database,
  rotation: Rotation,
): Promise<{ size: number; retiredFile: string | null }> {
  const { oldKey, newKey, signer } = rotation;
  return logWritersOn(database).asOnlySealer(async ({ keys, log, checkpoints, batches }) => {
    if ((await keys.current()).text !== oldKey.text)
      throw new InputError(
        "mismatch",
        "The key was replaced by someone else in the meantime. Nothing was changed.",
      );
    const latest = await checkpoints.latest();
    const conflict = latest && (await conflictWith(latest, log));
    if (conflict) throw new LogFault(`${conflict} Run chirograph check.`);

    const [number, size] = [oldKey.number + 1, latest?.size ?? 0];
    // No batch spans two keys, so a record's bundle keeps its key when it is stamped.
    await batches.closeAtLatestCheckpoint();
    await keys.add(number, newKey, size);
    if (latest) await checkpoints.add(size, number, await signCheckpoint(latest, newKey, signer));
    // Before the commit, so that a process which learns of the new key always finds it in the file.
    return { size, retiredFile: await installKey(rotation) };
  });
}

/** Never destroys a key: what the file held is kept beside it. */
async function installKey({ keyFile, pem }: Rotation): Promise<string | null> {
  const earlier = await readIfPresent(keyFile);
  if (earlier?.equals(pem)) return null;
  const file = earlier ? await realpath(keyFile) : keyFile;
  const suffix = randomHex(4);
  const [newFile, retiredFile] = [`${file}.new-${suffix}`, `${file}.retired-${suffix}`];
  await mkdir(dirname(file), { recursive: true, mode: 0o700 });
  if (earlier) await createFile(retiredFile, earlier, 0o600);
  await createFile(newFile, pem, 0o600);
  await rename(newFile, file);
  await flush(dirname(file));
  return earlier ? retiredFile : null;
}
