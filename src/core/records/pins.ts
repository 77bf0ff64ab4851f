// Comparing files with the hashes that a record pins.
import * as v from "valibot";
import { type Check, failed, ok, unchecked } from "../base/checks.js";
import { sha256Hex } from "../base/platform.js";
import { readShape } from "../base/shape.js";
import type { Pin, RecordFacts } from "./format.js";

export const PIN_NAMES: Record<Pin["what"], string> = {
  conduct_record: "conduct record",
  agent_card: "agent card",
  terms: "terms document",
};

/** A file that the auditor holds, and believes that the record pins. */
export interface HeldFile {
  name: string;
  what: Pin["what"];
  sha256: string;
  /** Of the text inside it, if it is a saved wrapper. */
  wrappedSha256?: string;
}

export interface FileCheck extends Check {
  file: string;
  what: Pin["what"];
  sha256: string;
  pinned_by: string[];
}

const Wrapped = v.object({ record_canonical: v.string() });
const WrapperShape = v.union([
  Wrapped,
  v.pipe(
    v.object({ record: Wrapped }),
    v.transform(({ record }) => record),
  ),
]);

/** Many conduct URLs serve JSON that holds the pinned bytes as text. Undefined for any other file. */
export const wrappedTextOf = (content: string | Uint8Array): string | undefined =>
  readShape(WrapperShape, content).value?.record_canonical;

export function heldFile(name: string, what: Pin["what"], content: string | Uint8Array): HeldFile {
  const wrapped = wrappedTextOf(content);
  return { name, what, sha256: sha256Hex(content), wrappedSha256: wrapped && sha256Hex(wrapped) };
}

export const isPinOf = ({ sha256 }: Pin, file: HeldFile): boolean =>
  sha256 === file.sha256 || sha256 === file.wrappedSha256;

/** A file of a sort that the record does not pin gets no check: it is reported as unused. */
export function compareWithPins(
  files: readonly HeldFile[],
  facts: RecordFacts | undefined,
  signaturesHold: boolean,
): FileCheck[] {
  return files.flatMap((file) => {
    const { name, what, sha256 } = file;
    const pins = facts?.pins.filter((pin) => pin.what === what) ?? [];
    const matching = pins.filter((pin) => isPinOf(pin, file));
    const check = comparisonOf(file, matching, signaturesHold);
    return pins.length === 0
      ? []
      : { file: name, what, sha256, pinned_by: matching.map(({ by }) => by), ...check };
  });
}

function comparisonOf({ name, what, sha256 }: HeldFile, matching: Pin[], signaturesHold: boolean): Check {
  const [first] = matching;
  if (!first)
    return failed(
      `${name} is not pinned: its SHA-256 is ${sha256}. The hash is of exact bytes, so saving it again can change it.`,
    );
  if (!signaturesHold)
    return unchecked(
      `${name} has a hash that the record names, but the record's signatures are not known to hold.`,
    );
  const verb = first.sha256 === sha256 ? "is" : "wraps";
  return ok(
    `${name} ${verb} the ${PIN_NAMES[what]} pinned by ${matching.map(({ by }) => by).join(" and ")}.`,
  );
}

type Contents = string | Uint8Array | readonly (string | Uint8Array)[];

/** The library's options for files to compare with a record's pins. Each is the file's content, not its name. */
export interface HeldFileOptions {
  conduct?: Contents;
  card?: Contents;
  terms?: Contents;
}

export const PIN_OPTIONS = [
  ["conduct", "conduct_record"],
  ["card", "agent_card"],
  ["terms", "terms"],
] as const;

export const heldFilesIn = (options: HeldFileOptions): HeldFile[] =>
  PIN_OPTIONS.flatMap(([option, what]) =>
    [options[option] ?? []].flat().map((content, index) => heldFile(`${option}[${index}]`, what, content)),
  );
