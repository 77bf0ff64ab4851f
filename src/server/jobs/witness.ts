// Asks the operator's witnesses to cosign, and works out what their answers mean under the policy.

import { readFile } from "node:fs/promises";
import type { Logger } from "pino";
import { messageOf, quoted, thousands } from "../../core/base/display.js";
import { InputError, naming } from "../../core/base/errors.js";
import { sha256Hex } from "../../core/base/platform.js";
import { parseCheckpoint } from "../../core/log/checkpoint.js";
import { meetsQuorum, parsePolicy, type Witness, type WitnessPolicy } from "../../core/log/policy.js";
import { proveConsistency } from "../../core/log/tree.js";
import { retryDelay } from "../../net/retry.js";
import { Unreachable } from "../../net/unreachable.js";
import { askToCosign } from "../../net/witness.js";
import type { Halt } from "../store/custody.js";
import type { LogHistory } from "../store/log-store.js";
import type { WitnessReply, WitnessState } from "../store/witnesses.js";
import type { Job } from "./job.js";

export interface WitnessSettings {
  /** The least time between two requests to one witness. */
  witnessSeconds: number;
  retrySeconds: number;
}

/** One to learn the witness's size, one from that size, and one for a race with another worker. */
const REQUESTS_WITHOUT_PAUSE = 3;

/** Each witness has its own turn and its own schedule, so that none waits for another. */
export function witnessJob(
  history: LogHistory,
  panel: WitnessPanel,
  signEmptyLog: () => Promise<string>,
  { witnessSeconds, retrySeconds }: WitnessSettings,
  logger: Logger,
): Job {
  const { witnesses, cosignatures, log, custody } = history;

  async function ask(state: WitnessStatus, held: number, stopping?: AbortSignal): Promise<WitnessReply> {
    const { witness, originNumber } = state;
    const id = witness.key.text;
    const checkpoint = parseCheckpoint(
      (await witnesses.chooseCheckpoint(id, originNumber)) ?? (await signEmptyLog()),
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
    due: async () => (await panel.states(history)).filter(({ isDue }) => isDue).map(({ id }) => id),

    async run(id, stopping) {
      const state = (await panel.states(history)).find((each) => each.id === id && each.isDue);
      if (!state || !(await witnesses.claimTurn(state.witness.key.text, witnessSeconds))) return;
      const { witness, originNumber, failures } = state;
      const reply = await takeTurn(state, stopping).catch((error) => {
        if (!stopping?.aborted) throw error;
      });
      if (!reply || stopping?.aborted) return;
      const { problem, retryAfterSeconds } = reply;
      if (problem && problem !== state.problem)
        logger.warn({ witness: witness.name, why: problem }, "witnessing failed");
      if (reply.hasCosigned && state.problem)
        logger.info({ witness: witness.name }, "the witness cosigns again");
      const backoff = problem
        ? retryDelay(failures, { firstSeconds: 1, maxSeconds: retrySeconds, retryAfterSeconds })
        : 0;
      // Recorded last, so that a crash before it only makes the witness cosign the same size again.
      await witnesses.recordReply(witness.key.text, originNumber, reply, Math.max(witnessSeconds, backoff));
      const halt = problem && (await panel.findHalt(history));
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

export type CallableWitness = Witness & { url: string };

export interface WitnessStatus extends Omit<WitnessState, "witness"> {
  /** Short, and free of the characters that a queue reserves. */
  id: string;
  witness: CallableWitness;
}

const objects = ({ isAhead, isInconsistent }: WitnessStatus) => isAhead || isInconsistent;

const NO_WITNESSES: WitnessPolicy = { logs: [], witnesses: [], groups: [], quorum: null };

/** The operator's witnesses, and what their answers add up to under the operator's policy. */
export class WitnessPanel {
  /** Those that have a URL. */
  readonly witnesses: CallableWitness[];

  constructor(private readonly policy: WitnessPolicy) {
    this.witnesses = policy.witnesses.filter(
      (witness): witness is CallableWitness => witness.url !== undefined,
    );
    const unusable = this.witnesses.find(({ url }) => !/^https?:\/\//i.test(url) || !URL.canParse(url));
    if (unusable)
      throw new InputError(
        "bad_setting",
        `The URL of the witness ${quoted(unusable.name)} must start with https:// or http://.`,
      );
  }

  static async open(policyFile: string | undefined): Promise<WitnessPanel> {
    if (!policyFile) return new WitnessPanel(NO_WITNESSES);
    return naming(`WITNESS_POLICY_FILE (${policyFile})`, async () => {
      const bytes = await readFile(policyFile).catch((error) => {
        throw new InputError("unreadable_file", `It cannot be read: ${messageOf(error)}`);
      });
      return new WitnessPanel(parsePolicy(bytes));
    });
  }

  get keys(): string[] {
    return this.witnesses.map(({ key }) => key.text);
  }

  /** Whether the witnesses with these verifier keys are enough. */
  isQuorum(keys: string[]): boolean {
    return meetsQuorum(
      this.policy,
      this.policy.witnesses.filter(({ key }) => keys.includes(key.text)),
    );
  }

  async states({ witnesses }: LogHistory): Promise<WitnessStatus[]> {
    const states = await witnesses.states(this.keys);
    return this.witnesses.flatMap((witness) => {
      const state = states.find((each) => each.witness === witness.key.text);
      return state ? { ...state, witness, id: sha256Hex(witness.key.text).slice(0, 16) } : [];
    });
  }

  /** A quorum that has seen a larger or another log shows that this store is not the newest. */
  async findHalt(history: LogHistory): Promise<Halt | undefined> {
    const objecting = (await this.states(history)).filter(objects);
    if (!this.#canHalt(objecting)) return undefined;
    const claims = objecting.map(({ witness, isAhead, reportedSize }) =>
      isAhead
        ? `${witness.name} has seen ${thousands(reportedSize)} entries`
        : `${witness.name} has cosigned another history`,
    );
    return {
      cause: "witnesses",
      why: `A quorum of witnesses contradicts this database: ${claims.join(", ")}.`,
    };
  }

  /** Whether the witnesses that have yet to answer could still halt the log. */
  async mayStillHalt(history: LogHistory, { countFailing }: { countFailing: boolean }): Promise<boolean> {
    const states = await this.states(history);
    return this.#canHalt(
      states.filter((state) => objects(state) || !state.isAsked || (countFailing && state.failures > 0)),
    );
  }

  /** A size is only a witness's word, so one among several never halts the log, even where one is a quorum. */
  #canHalt(states: WitnessStatus[]): boolean {
    const keys = states.map(({ witness }) => witness.key.text);
    return (
      this.policy.quorum !== null &&
      keys.length >= (this.witnesses.length === 1 ? 1 : 2) &&
      this.isQuorum(keys)
    );
  }
}
