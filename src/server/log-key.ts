import { mkdir, readFile } from "node:fs/promises";
import { dirname } from "node:path";
import type { Signer } from "../core/base/ed25519.js";
import { InputError, naming } from "../core/base/errors.js";
import { sha256Hex } from "../core/base/platform.js";
import { generatePrivateKey, signerFromPem } from "../core/base/private-key.js";
import { logKeyOf } from "../core/log/checkpoint.js";
import { createFile, readIfPresent } from "../disk/durable.js";
import type { Settings } from "./settings.js";
import type { LogKeys, NumberedKey } from "./store/keys.js";

/** Makes the key on first start. After that, refuses any key or origin but the log's own. */
export async function openLogKey(
  { logKeyFile, logOrigin, publicUrl }: Settings,
  keys: LogKeys,
): Promise<{ key: NumberedKey; signer: Signer }> {
  const isNamed = (await keys.all()).length > 0;
  if (!(await readIfPresent(logKeyFile))) {
    if (isNamed)
      throw new InputError(
        "not_found",
        `${logKeyFile} is missing, but this database's log already has a key. Restore the file, or point LOG_KEY_FILE at it.`,
      );
    await mkdir(dirname(logKeyFile), { recursive: true, mode: 0o700 });
    await createFile(logKeyFile, generatePrivateKey(), 0o600);
  }
  const signer = await naming(logKeyFile, async () => signerFromPem(await readFile(logKeyFile)));

  const host = publicUrl ? new URL(publicUrl).hostname : "chirograph.invalid";
  await keys.nameOnce(
    logKeyOf(logOrigin ?? `${host}/${sha256Hex(signer.publicKey).slice(0, 8)}`, signer.publicKey),
  );
  const key = await keys.current();
  if (key.publicKey.base64 !== signer.publicKey)
    throw new InputError(
      "wrong_key",
      `${logKeyFile} is not the key of this database's log, which is ${key.text}.`,
    );
  if (logOrigin && logOrigin !== key.origin)
    throw new InputError(
      "bad_setting",
      `LOG_ORIGIN is ${logOrigin}, but this log's origin is ${key.origin}, and cannot change.`,
    );
  return { key, signer };
}
