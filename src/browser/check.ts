// Carrying out a task with the auditor's inputs. Nothing here touches the page.
import { withHint } from "../core/base/checks.js";
import { messageOf } from "../core/base/display.js";
import { naming } from "../core/base/errors.js";
import { MAX_JSON_BYTES, readJson } from "../core/base/json.js";
import { decodeProof } from "../core/ots/codec.js";
import { HASHES } from "../core/ots/operations.js";
import { Audit, type AuditEntry, type AuditResult, auditEntryOf, unopenedEntry } from "../render/audit.js";
import { uncheckedRow } from "../render/rows.js";
import { type Summary, summariseProof } from "../render/summary.js";
import { NO_INPUTS } from "../verify/inputs.js";
import { givenHeaders, verifyProof } from "../verify/plain-proof.js";
import { namesOf, unusedAmong } from "../verify/used-inputs.js";
import { type Verification, verifyFile } from "../verify/verify-file.js";
import { type ChosenFile, readStart, readWhole } from "./files.js";
import { FIELD_HINTS, field, type PageInputs } from "./inputs.js";
import type { Task } from "./tasks.js";

/** What one task came to. */
export interface Outcome {
  summary: Summary;
  entry: AuditEntry;
  /** Undefined for a timestamp. */
  verification?: Verification;
}

export const NO_SIGNATURE_CHECKED =
  "No signature was checked. A timestamp shows when a file existed, not who made it.";

const AUDIT_HINTS = { ...FIELD_HINTS, block: `List it under ${field("blocks")}.` };
const PROOF_HINTS = {
  ...FIELD_HINTS,
  block: `${FIELD_HINTS.block} Enter its header under ${field("block-header")}.`,
};

async function checkProof(
  name: string,
  proofFile: ChosenFile,
  stamped: ChosenFile | undefined,
  inputs: PageInputs,
): Promise<Outcome> {
  const headerAt = await naming(field("block-header"), () => givenHeaders(inputs.headers, inputs.blocks));
  const proof = await naming(proofFile.name, async () => decodeProof(await readStart(proofFile)));
  const content = stamped && (await naming(stamped.name, () => readWhole(stamped)));
  const asked = new Set<number>();
  const report = await verifyProof(
    proof,
    content && HASHES[proof.hash].apply(content),
    (height) => {
      asked.add(height);
      return headerAt(height);
    },
    content?.subarray(0, MAX_JSON_BYTES + 1),
  );
  const usedInputs = namesOf({
    ...NO_INPUTS,
    blocks: inputs.blocks.filter(({ height }) => asked.has(height)),
  });
  const own = summariseProof(report);
  const checks = own.checks.map((check) => ({ ...check, ...withHint(check, PROOF_HINTS) }));
  const { verdict, block } = report;
  const worst = verdict === "ok" ? undefined : checks.find(({ result }) => result === verdict);
  const reason = [worst?.why ?? `It is the timestamp of ${stamped?.name}.`, NO_SIGNATURE_CHECKED].join(" ");
  const row = {
    ...uncheckedRow(name, reason),
    verdict,
    time: verdict,
    ...(block && { block: String(block.height), date: block.time, isSimulated: block.network !== "mainnet" }),
  };
  return {
    summary: { ...own, checks, unused: unusedAmong(inputs, new Set(usedInputs)) },
    entry: {
      row,
      verdict,
      claims: {},
      usedInputs,
      limits: [],
      blockToLookUp: report.checks.time.needs?.height,
    },
  };
}

const unusedHeaders = ({ headers }: PageInputs) =>
  headers.length > 0 ? [`${field("block-header")} was unused: only a .ots proof needs a header.`] : [];

/** Throws an InputError if a file cannot be read, or the inputs cannot apply to it. */
export async function carryOut(task: Task, inputs: PageInputs, isOneOfMany: boolean): Promise<Outcome> {
  if ("proof" in task) return checkProof(task.name, task.proof, task.stamped, inputs);
  const reading = readJson(await naming(task.name, () => readStart(task.record)));
  const verification = await verifyFile(reading, inputs, {
    hints: isOneOfMany ? AUDIT_HINTS : FIELD_HINTS,
    isOneOfMany,
  });
  const { summary } = verification;
  return {
    summary: { ...summary, unused: [...summary.unused, ...unusedHeaders(inputs)] },
    entry: auditEntryOf(task.name, verification),
    verification,
  };
}

/** One bad file never stops the rest. `beforeEach` hears how many are done, and may throw to give up. */
export async function audit(
  tasks: Task[],
  inputs: PageInputs,
  beforeEach: (done: number) => void,
): Promise<AuditResult> {
  const whole = new Audit(inputs);
  for (const [done, task] of tasks.entries()) {
    beforeEach(done);
    const entry = await carryOut(task, inputs, true).then(
      (outcome) => outcome.entry,
      (error) => unopenedEntry(task.name, messageOf(error)),
    );
    whole.add(entry);
  }
  const result = whole.result();
  const hasProof = tasks.some((task) => "proof" in task);
  return hasProof ? result : { ...result, unused: [...result.unused, ...unusedHeaders(inputs)] };
}
