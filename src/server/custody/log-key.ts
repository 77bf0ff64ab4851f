// The log's private key, in its file, and the start of a new log.

import { mkdir, realpath, rename } from "node:fs/promises";
import { dirname } from "node:path";
import type { Signer } from "../../core/base/ed25519.js";
import { randomHex } from "../../core/base/encoding.js";
import { InputError, naming } from "../../core/base/errors.js";
import { generatePrivateKey, signerFromPem } from "../../core/base/private-key.js";
import { type LogKey, logKeyOf } from "../../core/log/checkpoint.js";
import { createFile, flush, readIfPresent } from "../../disk/durable.js";
import type { Settings } from "../settings.js";
import type { NumberedKey } from "../store/keys.js";
import type { Store } from "../store/store.js";
import { Journal } from "./journal.js";
import { LastCheckpointFile } from "./last-checkpoint.js";

export interface SigningKey {
  key: NumberedKey;
  signer: Signer;
}

/** Throws an InputError unless the file holds the private half of the last of these keys. */
export async function loadKey(file: string, keys: NumberedKey[]): Promise<SigningKey> {
  const [signer, key] = [await readSigner(file), keys.at(-1)];
  if (signer && key?.publicKey.base64 === signer.publicKey) return { key, signer };
  const remedy = `Put the private half of ${key?.text} there, or point LOG_KEY_FILE at it. If it is lost, run chirograph log rotate.`;
  if (!signer)
    throw new InputError(
      "not_found",
      `${file} is missing, but this database's log already has a key. ${remedy}`,
    );
  const what = wasReplaced(signer, keys)
    ? "holds a key that the log has replaced"
    : "is not the key of this database's log";
  throw new InputError("wrong_key", `${file} ${what}. ${remedy}`);
}

/** Such a key may have leaked, so it never signs again under any origin. */
export const wasReplaced = ({ publicKey }: Signer, keys: LogKey[]): boolean =>
  keys.some((key) => key.publicKey.base64 === publicKey) && keys.at(-1)?.publicKey.base64 !== publicKey;

async function readSigner(file: string): Promise<Signer | undefined> {
  const pem = await readIfPresent(file);
  return pem && naming(file, () => signerFromPem(pem));
}

/** Never destroys a key. Returns where the file's earlier content was put, if it had other content. */
export async function installKey(keyFile: string, pem: Uint8Array | string): Promise<string | null> {
  const earlier = await readIfPresent(keyFile);
  if (earlier?.equals(Buffer.from(pem))) return null;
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

/**
 * Starts a log in an empty store, and gives its key. Undefined if the store holds one already. A new key or a random
 * origin can contradict nothing. A supplied key under a fixed origin may have signed before, and needs `isConfirmed`.
 */
export function startNewLog(
  store: Store,
  settings: Settings,
  { isConfirmed = false } = {},
): Promise<LogKey | undefined> {
  const { logKeyFile, logOrigin, publicUrl } = settings;
  return store.asOnlySealer(async ({ keys, custody }) => {
    if ((await keys.all()).length > 0) return undefined;
    await requireUnusedFolder(settings);
    const supplied = await readSigner(logKeyFile);
    if (supplied && logOrigin && !isConfirmed)
      throw new InputError(
        "not_ready",
        `This database is empty, but ${logKeyFile} exists and may already have signed for ${logOrigin}. Starting here could sign a second history. ${likelyMistake(settings)} If the log is new, run chirograph log init --yes.`,
      );
    const pem = generatePrivateKey();
    const host = publicUrl ? new URL(publicUrl).hostname : "chirograph.invalid";
    const key = logKeyOf(logOrigin ?? `${host}/${randomHex(4)}`, (supplied ?? signerFromPem(pem)).publicKey);
    await keys.addFirst(key);
    await custody.take();
    if (!supplied) await installKey(logKeyFile, pem);
    return key;
  });
}

async function requireUnusedFolder(settings: Settings): Promise<void> {
  const { dataDir } = settings;
  if ((await new Journal(dataDir).exists()) || (await new LastCheckpointFile(dataDir).read()))
    throw new InputError(
      "bad_setting",
      `This database is empty, but DATA_DIR (${dataDir}) has served a log. ${likelyMistake(settings)} A new log needs an empty DATA_DIR.`,
    );
}

const likelyMistake = ({ databaseUrl }: Settings) =>
  databaseUrl
    ? "DATABASE_URL probably names the wrong database, or a backup is still to be restored."
    : "DATABASE_URL was probably forgotten, or a backup is still to be restored.";
