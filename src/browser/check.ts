// Decides what each chosen file is for, and verifies it. Nothing here touches the page.
import { messageOf } from "../core/base/display.js";
import { readJson } from "../core/base/json.js";
import {
  auditOf,
  reportOnUnopenedFile,
  type SkippedFile,
  type VerifiedFile,
  whySkipped,
} from "../verify/audit.js";
import { isProofOf } from "../verify/timestamp.js";
import { heldFile, type Trust } from "../verify/trust.js";
import { examine, isSignedEvidence } from "../verify/verify.js";
import { type ChosenFile, isProof, readStart, readWhole } from "./files.js";

/** A file to verify. A timestamp proof comes with the file that it stamps, if that was chosen too. */
interface Task extends ChosenFile {
  stamped?: ChosenFile;
}

const isNamedAfter = (proof: ChosenFile, file: ChosenFile) => proof.name === `${file.name}.ots`;

async function byRole(files: readonly ChosenFile[]) {
  const roles = await Promise.all(files.map(isProof));
  return { proofs: files.filter((_, i) => roles[i]), others: files.filter((_, i) => !roles[i]) };
}

/** A new choice replaces the last, except that a proof and its file may be chosen one after the other. */
export async function afterChoosing(
  earlier: readonly ChosenFile[],
  fresh: ChosenFile[],
): Promise<ChosenFile[]> {
  const [before, now] = await Promise.all([byRole(earlier), byRole(fresh)]);
  if (now.proofs.length > 0 && now.others.length > 0) return fresh;
  const partners = now.proofs.length > 0 ? before.others : before.proofs;
  if (fresh.length === 1 && partners.length === 1) return [...partners, ...fresh];
  const isPartner = (old: ChosenFile) =>
    fresh.some((file) => isNamedAfter(old, file) || isNamedAfter(file, old));
  return [...partners.filter(isPartner), ...fresh];
}

const startOf = (file: ChosenFile) => readStart(file).catch(() => new Uint8Array());

/** Only a file that was found in a folder is passed over. The first part of its path is the folder that was chosen. */
function reasonToSkip({ name, isFromFolder }: ChosenFile, ending: string): string | undefined {
  const parts = isFromFolder ? name.split("/").slice(1) : [];
  return parts.map((part, i) => whySkipped(part, i === parts.length - 1 ? ending : "")).find(Boolean);
}

async function tasksFor(files: readonly ChosenFile[], trust: Trust) {
  const { proofs, others } = await byRole(files);
  const byProofName = new Map(others.map((file) => [`${file.name}.ots`, file]));
  const isPair = proofs.length === 1 && others.length === 1;
  const tasks: Task[] = [];
  const skipped: SkippedFile[] = [];
  const onlyStamped = new Set<ChosenFile>();

  for (const proof of proofs) {
    const stamped = isPair ? others[0] : byProofName.get(proof.name);
    const content = stamped && (await startOf(stamped));
    const isRecord = content !== undefined && isSignedEvidence(readJson(content));
    // A record is verified in its own right, so a proof of something else must not take its place.
    const isStray = isRecord ? !isProofOf(await startOf(proof), content) : !stamped && others.length > 0;
    const why =
      reasonToSkip(proof, "") ??
      (isStray ? "It is the timestamp of none of the chosen files, so it was unused." : undefined) ??
      (proof.isFromFolder && trust.headers.length === 0
        ? "A timestamp proof is checked only with its block's header."
        : undefined);
    if (why) {
      skipped.push({ file: proof.name, why });
      continue;
    }
    tasks.push({ ...proof, stamped });
    if (stamped && (isPair || !isRecord)) onlyStamped.add(stamped);
  }
  for (const file of others.filter((each) => !onlyStamped.has(each))) {
    const why = reasonToSkip(file, ".json");
    if (why) skipped.push({ file: file.name, why });
    else tasks.push(file);
  }
  return { tasks: withDistinctNames(tasks), skipped };
}

/** An audit tells its files apart by name, and files from two folders may share one. */
function withDistinctNames(tasks: Task[]): Task[] {
  const taken = new Set<string>();
  return tasks.map((task) => {
    let { name } = task;
    for (let copy = 2; taken.has(name); copy++) name = `${task.name} (${copy})`;
    taken.add(name);
    return { ...task, name };
  });
}

export interface CheckedFile extends VerifiedFile {
  stampedName?: string;
}

async function check({ stamped, ...task }: Task, trust: Trust): Promise<CheckedFile> {
  const withStamped = async (file: ChosenFile) => ({
    ...trust,
    files: [heldFile({ name: file.name, content: await readWhole(file) }, "file")],
  });
  const verification = await Promise.all([readStart(task), stamped ? withStamped(stamped) : trust]).then(
    (inputs) => examine(...inputs),
    (error) => reportOnUnopenedFile(messageOf(error)),
  );
  return { file: task.name, ...verification, stampedName: stamped?.name };
}

/** One bad file never stops the rest. `beforeEach` hears how far the audit is, and may throw to give up. */
export async function checkAll(
  files: readonly ChosenFile[],
  trust: Trust,
  beforeEach: (done: number, total: number) => void,
) {
  const { tasks, skipped } = await tasksFor(files, trust);
  const isOne = tasks.length === 1 && !files.some(({ isFromFolder }) => isFromFolder);
  const checked: CheckedFile[] = [];
  for (const task of tasks) {
    beforeEach(checked.length, tasks.length);
    checked.push(await check(task, { ...trust, isShared: !isOne }));
  }
  return { audit: auditOf(checked, skipped, trust), checked, isOne };
}
