// The log's private key, in its file.
import { mkdir, realpath } from "node:fs/promises";
import { dirname } from "node:path";
import type { Logger } from "pino";
import { messageOf } from "../core/base/display.js";
import type { Signer } from "../core/base/ed25519.js";
import { InputError, naming } from "../core/base/errors.js";
import { sha256Hex } from "../core/base/platform.js";
import { generatePrivateKey, signerFromPem } from "../core/base/private-key.js";
import { type LogKey, logKeyOf } from "../core/log/checkpoint.js";
import { createFile, readIfPresent, replaceFile } from "../disk/durable.js";
import type { Settings } from "./settings.js";
import type { LogKeys, NumberedKey } from "./store/keys.js";

export interface SigningKey {
  file: string;
  key: NumberedKey;
  signer: Signer;
}

/** Makes the key on first start. After that, refuses any key or origin but the log's own. */
export async function openLogKey(settings: Settings, keys: LogKeys, logger: Logger): Promise<SigningKey> {
  const { logKeyFile, logOrigin } = settings;
  if ((await keys.all()).length === 0) await nameNewLog(settings, keys);
  const held = await loadKey(logKeyFile, await keys.current());
  if (logOrigin && logOrigin !== held.key.origin) {
    throw new InputError(
      "bad_setting",
      `LOG_ORIGIN is ${logOrigin}, but this log's origin is ${held.key.origin}, and cannot change.`,
    );
  }
  await markAsUsed(logKeyFile, held.key).catch((error) =>
    logger.warn(
      { why: messageOf(error) },
      "the log key could not be marked as used beside its file, so nothing stops it from starting a second log",
    ),
  );
  return held;
}

/** Throws an InputError unless the file holds the private half of this key. */
export async function loadKey(file: string, key: NumberedKey): Promise<SigningKey> {
  const signer = await readSigner(file);
  if (!signer) {
    throw new InputError(
      "not_found",
      `${file} is missing, but this database's log already has a key. Restore the file, or point LOG_KEY_FILE at it. If the key is lost, run chirograph log rotate.`,
    );
  }
  if (signer.publicKey !== key.publicKey.base64) {
    throw new InputError(
      "wrong_key",
      `${file} is not the key of this database's log, which is ${key.text}. Put that key in the file.`,
    );
  }
  return { file, key, signer };
}

export async function readSigner(file: string): Promise<Signer | undefined> {
  const pem = await readIfPresent(file);
  return pem && naming(file, () => signerFromPem(pem));
}

async function nameNewLog(
  { logKeyFile, logOrigin, publicUrl, databaseUrl, dataDir }: Settings,
  keys: LogKeys,
) {
  const signer = await readSigner(logKeyFile);
  if (!signer) {
    await mkdir(dirname(logKeyFile), { recursive: true, mode: 0o700 });
    await createFile(logKeyFile, generatePrivateKey(), 0o600);
  }
  // Read back, since another process may have made the file first.
  const { publicKey = "" } = signer ?? (await readSigner(logKeyFile)) ?? {};
  const host = publicUrl ? new URL(publicUrl).hostname : "chirograph.invalid";
  const key = logKeyOf(logOrigin ?? `${host}/${sha256Hex(publicKey).slice(0, 8)}`, publicKey);

  const { path, used } = await readMarks(logKeyFile);
  // Any mark of this origin counts, since a key that was copied in after a rotation has none of its own yet.
  const hasServed = signer && used.some((text) => text.startsWith(`${key.origin}+`));
  // A key is marked after its log is named, so a mark made by a process that started beside this one is harmless.
  if (hasServed && (await keys.all()).length === 0) {
    const guess = databaseUrl
      ? "DATABASE_URL probably names the wrong database, or a backup is still to be restored."
      : `DATABASE_URL was probably forgotten, or else DATA_DIR (${dataDir}) is not the log's folder.`;
    throw new InputError(
      "wrong_key",
      `${logKeyFile} has already served the log ${key.origin}, as ${path} records, but this database is empty. Starting here would sign a second history. ${guess} A new log needs a new LOG_ORIGIN, or a new key file.`,
    );
  }
  await keys.nameOnce(key);
}

/** Beside a key's file is a list of the logs that it has served, as their verifier keys. */
async function readMarks(keyFile: string): Promise<{ path: string; used: string[] }> {
  const path = `${await realpath(keyFile)}.used`;
  return { path, used: (await readIfPresent(path))?.toString().split(/\s+/).filter(Boolean) ?? [] };
}

export async function markAsUsed(keyFile: string, { text }: LogKey): Promise<void> {
  const { path, used } = await readMarks(keyFile);
  if (!used.includes(text)) await replaceFile(path, `${[...used, text].join("\n")}\n`);
}
