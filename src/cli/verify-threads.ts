import { availableParallelism } from "node:os";
import { Worker } from "node:worker_threads";
import { proxy, wrap } from "comlink";
import nodeEndpoint from "comlink/dist/esm/node-adapter.mjs";
import type { Assignment, FileVerifier, VerifiedFile } from "../../workers/verify-thread.js";
import { packageFile } from "../disk/package-files.js";
import type { Online } from "../verify/online.js";

/** Enough to make a message cheap, and few enough that the largest files fit in memory together. */
const FILES_PER_MESSAGE = 8;
const MESSAGES_PER_THREAD = 4;
/** Starting a thread takes about as long as verifying this many files. */
const FILES_WORTH_A_THREAD = 100;

async function startThread(assignment: Assignment, online: Online | undefined) {
  const worker = new Worker(packageFile("dist/workers/verify-thread.js"), {
    resourceLimits: { maxYoungGenerationSizeMb: 16 },
  });
  const unlessItDies = <T>(call: Promise<T>) =>
    new Promise<T>((resolve, reject) => {
      worker.once("error", reject);
      call.then(resolve, reject).finally(() => worker.off("error", reject));
    });
  const Remote = wrap<typeof FileVerifier>(nodeEndpoint(worker));
  const verifier = await unlessItDies(new Remote(assignment, online && proxy(online)));
  return { worker, verify: (paths: string[]) => unlessItDies(verifier.verify(paths)) };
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
        const results = thread?.verify(paths.slice(next, next + FILES_PER_MESSAGE)) ?? Promise.resolve([]);
        // A failure is thrown when its turn comes, and not as an unhandled one before that.
        results.catch(() => {});
        inHand.push(results);
      }
      yield* (await inHand.shift()) ?? [];
    }
  } finally {
    await Promise.all(threads.map(({ worker }) => worker.terminate()));
  }
}
