import { availableParallelism } from "node:os";
import { Worker } from "node:worker_threads";
import { type Endpoint, proxy, wrap } from "comlink";
import type { Assignment, FileVerifier, VerifiedFile } from "../../workers/verify-thread.js";
import type { Online } from "../core/report/online.js";
import { packageFile } from "../disk/package-files.js";

/** Enough to make a message cheap, and few enough that the largest files fit in memory together. */
const FILES_PER_MESSAGE = 8;
const MESSAGES_PER_THREAD = 4;
/** Starting a thread takes about as long as verifying this many files. */
const FILES_WORTH_A_THREAD = 100;

async function startThread(assignment: Assignment, online: Online | undefined) {
  const worker = new Worker(packageFile("dist/workers/verify-thread.js"), {
    resourceLimits: { maxYoungGenerationSizeMb: 16 },
  });
  const endpoint: Endpoint = {
    postMessage: (message, transfer) => worker.postMessage(message, transfer as never),
    addEventListener: (_type, listener) =>
      worker.on("message", (data) => (listener as EventListener)(new MessageEvent("message", { data }))),
    removeEventListener: () => {},
  };
  const died = new Promise<never>((_, reject) => worker.once("error", reject));
  const Remote = wrap<typeof FileVerifier>(endpoint);
  const verifier = await Promise.race([new Remote(assignment, online && proxy(online)), died]);
  return { worker, verify: (paths: string[]) => Promise.race([verifier.verify(paths), died]) };
}

/** Verifies on all cores, and gives the results in the files' order. Only a few are in hand at once. */
export async function* verifiedOnThreads(
  paths: string[],
  assignment: Assignment,
  online: Online | undefined,
): AsyncGenerator<VerifiedFile> {
  const count = Math.min(availableParallelism(), Math.ceil(paths.length / FILES_WORTH_A_THREAD));
  const threads = await Promise.all(Array.from({ length: count }, () => startThread(assignment, online)));
  const inHand: Promise<VerifiedFile[]>[] = [];
  try {
    for (let next = 0; next < paths.length || inHand.length > 0; ) {
      for (; next < paths.length && inHand.length < count * MESSAGES_PER_THREAD; next += FILES_PER_MESSAGE) {
        const thread = threads[(next / FILES_PER_MESSAGE) % count];
        if (thread) inHand.push(thread.verify(paths.slice(next, next + FILES_PER_MESSAGE)));
      }
      yield* (await inHand.shift()) ?? [];
    }
  } finally {
    await Promise.all(threads.map(({ worker }) => worker.terminate()));
  }
}
