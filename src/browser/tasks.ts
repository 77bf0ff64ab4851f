// Deciding what to do with the chosen files: which are records, and which .ots goes with which file.
import { readJson } from "../core/base/json.js";
import { isBundle } from "../core/records/bundle.js";
import { recognisedFormat } from "../core/records/kinds.js";
import { type ChosenFile, isProof, readStart } from "./files.js";

/** A record or bundle to verify, or a proof to check against the file that it stamps. */
export type Task = { name: string } & ({ record: ChosenFile } | { proof: ChosenFile; stamped?: ChosenFile });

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

const readingOf = async (file: ChosenFile) => readJson(await readStart(file).catch(() => ""));

export async function tasksFor(files: readonly ChosenFile[]): Promise<Task[]> {
  const { proofs, others } = await byRole(files);
  const [[proof], [other]] = [proofs, others];
  // A bundle holds its own proof, so a .ots beside it is for some other file.
  if (
    proof &&
    other &&
    files.length === 2 &&
    (isNamedAfter(proof, other) || !isBundle(await readingOf(other)))
  )
    return [{ name: proof.name, proof, stamped: other }];

  const byName = new Map(others.map((file) => [`${file.name}.ots`, file]));
  const tasks: Task[] = proofs.map((each) => ({
    name: each.name,
    proof: each,
    stamped: byName.get(each.name),
  }));
  const stamped = new Set(proofs.map(({ name }) => byName.get(name)));
  for (const record of others) {
    // A timestamp says nothing about signatures, so a stamped record is verified as well.
    const reading = stamped.has(record) ? await readingOf(record) : undefined;
    if (!reading || isBundle(reading) || recognisedFormat(reading)) tasks.push({ name: record.name, record });
  }
  return withDistinctNames(tasks);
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
