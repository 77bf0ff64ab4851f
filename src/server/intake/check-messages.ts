// How a check's task and result pass between threads. Strings are copied whole, where objects would be rebuilt member by
// member and each byte array would be allocated outside the heap.
import { fromHex, toHex, toUtf8 } from "../../core/base/encoding.js";
import type { Judgement, RecordFacts, RecordReport } from "../../core/records/format.js";
import type { CheckResult, CheckTask, KeysAt } from "./check.js";

export type CheckedFacts = Omit<RecordFacts, "text" | "lowerBound">;

export interface CheckedJudgement extends Pick<Judgement, "verdict" | "refusals" | "keysUsed" | "state"> {
  /** Parsed only when it is asked for. Most lines of a bulk request never show theirs. */
  report(): RecordReport;
}

/** What the main thread learns of a record. */
export interface Checked extends Pick<CheckResult, "kind" | "fingerprints"> {
  facts: CheckedFacts | undefined;
  judgement: CheckedJudgement;
}

/** The body has one character for each byte. The rest is the JSON of a TaskOutline. */
export type TaskMessage = [body: string, outline: string];
/** The JSON of a ResultOutline, and that of the report. */
export type ResultMessage = [outline: string, report: string] | "bad_envelope";

type TaskOutline = Pick<CheckTask, "kind" | "context"> & { keys: [string, KeysAt][] | "remembered" };

interface ResultOutline extends Pick<CheckResult, "kind" | "fingerprints"> {
  facts?: Omit<CheckedFacts, "record" | "version"> & {
    record?: undefined;
    /** Left out if the body is the canonical form. */
    text?: string;
    version?: { series: string; history: string };
  };
  judgement: Omit<CheckedJudgement, "report">;
}

const bufferOn = (bytes: Uint8Array) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

export function packTask({ body, kind, context, keys }: CheckTask): TaskMessage {
  const outline: TaskOutline = { kind, context, keys: keys === "remembered" ? keys : [...keys] };
  return [bufferOn(body).toString("latin1"), JSON.stringify(outline)];
}

/** Makes a thread's work out of a check. */
export const onMessages =
  (check: (task: CheckTask) => Promise<CheckResult | "bad_envelope">) =>
  async ([text, outline]: TaskMessage): Promise<ResultMessage> => {
    const { kind, context, keys }: TaskOutline = JSON.parse(outline);
    const body = Buffer.from(text, "latin1");
    const result = await check({ body, kind, context, keys: keys === "remembered" ? keys : new Map(keys) });
    return result === "bad_envelope" ? result : packResult(result, body);
  };

function packResult({ kind, facts, judgement, fingerprints }: CheckResult, body: Buffer): ResultMessage {
  const { verdict, refusals, keysUsed, state, report } = judgement;
  const outline: ResultOutline = {
    kind,
    facts: facts && {
      ...facts,
      record: undefined,
      text: body.equals(facts.record) ? undefined : facts.text,
      version: facts.version && {
        series: toHex(facts.version.series),
        history: toHex(facts.version.history),
      },
    },
    judgement: { verdict, refusals, keysUsed, state },
    fingerprints,
  };
  return [JSON.stringify(outline), JSON.stringify(report)];
}

export function unpackResult([outline, report]: Exclude<ResultMessage, string>, body: Uint8Array): Checked {
  const { kind, facts, judgement, fingerprints }: ResultOutline = JSON.parse(outline);
  return {
    kind,
    facts: facts && {
      ...facts,
      record: facts.text === undefined ? body : toUtf8(facts.text),
      version: facts.version && {
        series: fromHex(facts.version.series),
        history: fromHex(facts.version.history),
      },
    },
    judgement: Object.assign(judgement, { report: (): RecordReport => JSON.parse(report) }),
    fingerprints,
  };
}
