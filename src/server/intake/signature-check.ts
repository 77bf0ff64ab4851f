import type { SignedMessage } from "../../../workers/signature-thread.js";
import type { SignatureCheck } from "../../core/base/ed25519.js";
import { packageFile } from "../../disk/package-files.js";
import { ThreadPool } from "./thread-pool.js";

let pool: ThreadPool<SignedMessage, boolean> | undefined;

/** The process has one such thread, which the first call starts. */
export function signatureThread(onFailure?: (why: string) => void): ThreadPool<SignedMessage, boolean> {
  pool ??= new ThreadPool({
    file: packageFile("dist/workers/signature-thread.js"),
    size: 1,
    // With no thread, every signature is left to OpenSSL.
    runHere: async (): Promise<boolean> => false,
    onFailure,
  });
  return pool;
}

/**
 * libsodium is about twice as fast as OpenSSL and checks the same cofactorless equation, but it also rejects
 * a neutral R, which the rule book allows (section 2). So OpenSSL checks again whatever libsodium rejects.
 */
export const fastSignatureCheck: SignatureCheck = async (key, message, signature) =>
  (await signatureThread().run([signature, message, key.bytes])) || key.verify(message, signature);
