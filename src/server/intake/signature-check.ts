import { Worker } from "node:worker_threads";
import type { SignedMessage } from "../../../workers/signature-thread.js";
import type { SignatureCheck } from "../../core/base/ed25519.js";
import { packageFile } from "../../disk/package-files.js";

const THREAD_FILE = packageFile("dist/workers/signature-thread.js");
/** Small, so that the thread works on some signatures while more are being read. */
const SIGNATURES_PER_MESSAGE = 16;

let thread: Worker | undefined;
const unsent: SignedMessage[] = [];
/** The thread answers in the order asked. */
const waiting: ((holds: boolean) => void)[] = [];

function send(): void {
  if (unsent.length === 0) return;
  thread ??= new Worker(THREAD_FILE, { execArgv: [] }).on("message", (verdicts: boolean[]) => {
    for (const holds of verdicts) waiting.shift()?.(holds);
    if (waiting.length === 0) thread?.unref();
  });
  thread.ref();
  thread.postMessage(unsent.splice(0));
}

const askSodium = (signed: SignedMessage) =>
  new Promise<boolean>((resolve) => {
    waiting.push(resolve);
    if (unsent.push(signed) === SIGNATURES_PER_MESSAGE) send();
    else if (unsent.length === 1) setImmediate(send);
  });

/**
 * libsodium is about twice as fast as OpenSSL, and checks the same cofactorless equation, but also turns
 * down a neutral R, which the rule allows. So its yes stands, and OpenSSL has the last word on its no.
 */
export const fastSignatureCheck: SignatureCheck = async (key, message, signature) =>
  (await askSodium([signature, message, key.bytes])) || key.verify(message, signature);
