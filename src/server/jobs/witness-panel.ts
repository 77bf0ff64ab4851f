import { readFile } from "node:fs/promises";
import { messageOf, quoted, thousands } from "../../core/base/display.js";
import { InputError, naming } from "../../core/base/errors.js";
import { meetsQuorum, parsePolicy, type Witness, type WitnessPolicy } from "../../core/log/policy.js";
import type { Halt } from "../store/custody.js";
import type { Tables } from "../store/store.js";
import type { WitnessState } from "../store/witnesses.js";

type CallableWitness = Witness & { url: string };

export interface WitnessStatus extends Omit<WitnessState, "witness"> {
  witness: CallableWitness;
}

export const contradictsLog = ({ isAhead, isInconsistent }: WitnessStatus): boolean =>
  isAhead || isInconsistent;

export const claimsOf = (states: WitnessStatus[]): string =>
  states
    .map(({ witness, isAhead, reportedSize }) =>
      isAhead
        ? `${witness.name} has seen ${thousands(reportedSize)} entries`
        : `${witness.name} has cosigned another history`,
    )
    .join(", ");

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
    const witnesses = this.policy.witnesses.filter(({ key }) => keys.includes(key.text));
    return meetsQuorum(this.policy, witnesses);
  }

  async states({ witnesses }: Tables): Promise<WitnessStatus[]> {
    const states = await witnesses.states(this.keys);
    return this.witnesses.flatMap((witness) => {
      const state = states.find((each) => each.witness === witness.key.text);
      return state ? { ...state, witness } : [];
    });
  }

  /** A quorum that has seen a larger or another log shows that this store is not the newest. */
  async findHalt(tables: Tables): Promise<Halt | undefined> {
    const objecting = (await this.states(tables)).filter(contradictsLog);
    if (!this.#canHalt(objecting)) return undefined;
    return {
      cause: "witnesses",
      why: `A quorum of witnesses contradicts this database: ${claimsOf(objecting)}.`,
    };
  }

  /** Whether the witnesses that have yet to answer could still halt the log. */
  async mayStillHalt(tables: Tables, { countFailing }: { countFailing: boolean }): Promise<boolean> {
    const states = await this.states(tables);
    return this.#canHalt(
      states.filter(
        (state) => contradictsLog(state) || !state.isAsked || (countFailing && state.failures > 0),
      ),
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
