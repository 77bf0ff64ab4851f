import type { Logger } from "pino";
import { thousands } from "../../core/base/display.js";
import { InputError } from "../../core/base/errors.js";
import { parseCheckpoint } from "../../core/log/checkpoint.js";
import { proveConsistency } from "../../core/log/tree.js";
import { retryDelay } from "../../net/retry.js";
import { Unreachable } from "../../net/unreachable.js";
import { askToCosign } from "../../net/witness.js";
import type { Settings } from "../settings.js";
import type { Tables } from "../store/store.js";
import type { WitnessReply } from "../store/witnesses.js";
import type { Job } from "./job.js";
import type { Sealer } from "./sealer.js";
import type { WitnessPanel, WitnessStatus } from "./witness-panel.js";

/** One to learn the witness's size, one from that size, and one for a race with another worker. */
const REQUESTS_WITHOUT_PAUSE = 3;

/** Each witness has its own turn and its own schedule, so that none waits for another. */
export function witnessJob(
  tables: Tables,
  sealer: Sealer,
  panel: WitnessPanel,
  { witnessSeconds, retrySeconds }: Settings,
  logger: Logger,
): Job {
  const { witnesses, cosignatures, log, custody } = tables;
  const dueStates = async () => (await panel.states(tables)).filter(({ isDue }) => isDue);

  async function ask(state: WitnessStatus, held: number, stopping?: AbortSignal): Promise<WitnessReply> {
    const { witness, originNumber } = state;
    const id = witness.key.text;
    const checkpoint = parseCheckpoint(
      (await witnesses.chooseCheckpoint(id, originNumber)) ?? (await sealer.signEmptyLog()),
    );
    // No proof starts from a larger size. Asked from 0, the witness says again what it holds.
    const oldSize = held <= checkpoint.size ? held : 0;
    const proof = oldSize === 0 ? [] : await proveConsistency(oldSize, checkpoint.size, log.nodes);
    const answer = await askToCosign(witness, { oldSize, proof, checkpoint }, stopping);
    if (answer.result === "inconsistent")
      return {
        isInconsistent: true,
        problem: "The witness answered 422: it has cosigned another history of this log.",
      };
    if (answer.result === "conflict") {
      const { sealed } = await log.progress();
      const problem = `The witness says that it has seen ${thousands(answer.size)} entries of this log, which has signed for ${thousands(sealed)}.`;
      return { reportedSize: answer.size, ...(answer.size > sealed && { problem }) };
    }
    if (checkpoint.size > 0) {
      const place = { size: checkpoint.size, originNumber };
      if (panel.isQuorum(await cosignatures.add(place, id, answer.line)))
        await cosignatures.markQuorum(place);
    }
    return { reportedSize: checkpoint.size, hasCosigned: true, isInconsistent: false };
  }

  async function takeTurn(state: WitnessStatus, stopping?: AbortSignal): Promise<WitnessReply> {
    let reply: WitnessReply = { reportedSize: state.reportedSize };
    for (let left = witnessSeconds > 0 ? 1 : REQUESTS_WITHOUT_PAUSE; left > 0; left--) {
      reply = { ...reply, ...(await ask(state, reply.reportedSize ?? 0, stopping).catch(failureOf)) };
      if (reply.hasCosigned || reply.problem) break;
    }
    return reply;
  }

  return {
    name: "witness",
    concurrency: Math.max(1, panel.witnesses.length),
    due: async () => (await dueStates()).map(({ witness }) => witness.name),

    async run(name, stopping) {
      const state = (await dueStates()).find(({ witness }) => witness.name === name);
      if (!state || !(await witnesses.claimTurn(state.witness.key.text, witnessSeconds))) return;
      const { witness, originNumber, failures } = state;
      const reply = await takeTurn(state, stopping).catch((error) => {
        if (!stopping?.aborted) throw error;
      });
      if (!reply || stopping?.aborted) return;
      const { problem, retryAfterSeconds } = reply;
      if (problem && problem !== state.problem)
        logger.warn({ witness: name, why: problem }, "witnessing failed");
      if (reply.hasCosigned && state.problem) logger.info({ witness: name }, "the witness cosigns again");
      const backoff = problem
        ? retryDelay(failures, { firstSeconds: 1, maxSeconds: retrySeconds, retryAfterSeconds })
        : 0;
      // Recorded last, so that a crash before it only makes the witness cosign the same size again.
      await witnesses.recordReply(witness.key.text, originNumber, reply, Math.max(witnessSeconds, backoff));
      const halt = problem && (await panel.findHalt(tables));
      if (halt) await custody.record(halt, originNumber);
    },
  };
}

/** An InputError is a log key that is not in its file. */
function failureOf(error: unknown): WitnessReply {
  if (error instanceof Unreachable)
    return { problem: error.message, retryAfterSeconds: error.retryAfterSeconds };
  if (error instanceof InputError) return { problem: error.message };
  throw error;
}
