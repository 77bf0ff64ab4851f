import type { Logger } from "pino";
import { thousands } from "../../core/base/display.js";
import { parseCheckpoint } from "../../core/log/checkpoint.js";
import { proveConsistency } from "../../core/log/tree.js";
import { retryDelay } from "../../net/retry.js";
import { Unreachable } from "../../net/unreachable.js";
import { askToCosign } from "../../net/witness.js";
import type { Store } from "../store/store.js";
import type { Job } from "./job.js";
import type { Sealer } from "./sealer.js";
import type { CallableWitness, WitnessPanel } from "./witness-panel.js";

/** One to learn the witness's size, one from that size, and one for a race with another worker. */
const REQUESTS_PER_TURN = 3;

/** Each witness has its own turn and its own schedule, so that none waits for another. */
export function witnessJob(
  store: Store,
  panel: WitnessPanel,
  sealer: Sealer,
  retrySeconds: number,
  logger: Logger,
): Job {
  /** Returns the size that the witness cosigned. */
  async function collect(
    witness: CallableWitness,
    reportedSize: number,
    stopping?: AbortSignal,
  ): Promise<number> {
    const id = witness.key.text;
    let held = reportedSize;
    for (let i = 0; i < REQUESTS_PER_TURN; i++) {
      const checkpoint = parseCheckpoint(
        (await store.witnesses.chooseCheckpoint(id)) ?? (await sealer.signEmptyLog()),
      );
      // No proof starts from a larger size. Asked from 0, the witness says again what it holds.
      const oldSize = held <= checkpoint.size ? held : 0;
      const proof = oldSize === 0 ? [] : await proveConsistency(oldSize, checkpoint.size, store.log.nodes);
      const answer = await askToCosign(witness, { oldSize, proof, checkpoint }, stopping);
      if (answer.result === "cosigned") {
        if (checkpoint.size > 0) await keep(witness, checkpoint.size, answer.line);
        return checkpoint.size;
      }
      held = answer.size;
      await store.witnesses.recordReportedSize(id, held);
      const { sealed } = await store.log.progress();
      if (held > sealed) {
        throw new Unreachable(
          `The witness says that it has seen ${thousands(held)} entries of this log, which has signed for ${thousands(sealed)}.`,
        );
      }
    }
    throw new Unreachable("The witness names another size each time that it is asked.");
  }

  async function keep({ key }: CallableWitness, size: number, line: string): Promise<void> {
    const cosigners = await store.cosignatures.add(size, key.text, line);
    if (panel.isQuorum(cosigners)) await store.cosignatures.markQuorum(size);
  }

  return {
    name: "witness",
    concurrency: Math.max(1, panel.witnesses.length),
    due: async () => (await panel.states(store)).filter(({ isDue }) => isDue).map(({ id }) => id),

    async run(id, stopping) {
      const state = (await panel.states(store)).find((each) => each.id === id && each.isDue);
      if (!state) return;
      const { witness, reportedSize, failures, problem } = state;
      try {
        // Recorded last, so that a crash before it only makes the witness cosign the same size again.
        await store.witnesses.recordCosigned(
          witness.key.text,
          await collect(witness, reportedSize, stopping),
        );
        if (problem) logger.info({ witness: witness.name }, "the witness cosigns again");
      } catch (error) {
        if (stopping?.aborted) return;
        if (!(error instanceof Unreachable)) throw error;
        if (error.message !== problem)
          logger.warn({ witness: witness.name, why: error.message }, "witnessing failed");
        await store.witnesses.recordFailure(
          witness.key.text,
          error.message,
          retryDelay(failures, {
            firstSeconds: 1,
            maxSeconds: retrySeconds,
            retryAfterSeconds: error.retryAfterSeconds,
          }),
        );
      }
    },
  };
}
