// Names each of the auditor's inputs, so that a report can say which of them were used.

import { printable } from "../core/base/display.js";
import { PIN_NAMES } from "../core/records/format.js";
import type { FileCheck } from "./report.js";
import type { ConfirmedBlock, Trust } from "./trust.js";

/** Some of the auditor's inputs. */
export interface Inputs extends Partial<Omit<Trust, "keys" | "blocks" | "files">> {
  keyUrls?: Iterable<string>;
  blocks?: Iterable<ConfirmedBlock>;
  files?: readonly Pick<FileCheck, "file" | "what">[];
}

/** One name for each input, in an order that does not depend on the order in which they were given. */
export function namesOf(inputs: Inputs): string[] {
  const { keyUrls = [], logKeys = [], measurerKeys = [], blocks = [], headers = [], files = [] } = inputs;
  const { policy, anchoredBlock } = inputs;
  const witnesses = policy?.witnesses.map(({ name }) => name).join(", ") || "no witness";
  const upTo = (height: number | undefined) => (height === undefined ? "" : `, up to block ${height}`);
  const names = [
    [...keyUrls].map((url) => `The key for ${url}`).sort(),
    logKeys.map(({ key, lastBlock }) => `The log key ${key.text}${upTo(lastBlock)}`).sort(),
    measurerKeys.map((key) => `The measurer key ${key}`).sort(),
    policy ? `The witness policy, of ${witnesses}` : [],
    [...blocks].sort((a, b) => a.height - b.height).map(({ height, hash }) => `Block ${height} (${hash})`),
    headers.map(({ hash }) => `The header of block ${hash}`).sort(),
    anchoredBlock === undefined ? [] : `The anchored block ${anchoredBlock}`,
    files.map(({ file, what }) => `The ${what === "file" ? what : PIN_NAMES[what]} ${file}`).sort(),
  ];
  return [...new Set(names.flat())].map(printable);
}

export function allInputs(trust: Trust): string[] {
  const files = trust.files.map(({ name, what }) => ({ file: name, what }));
  return namesOf({ ...trust, keyUrls: trust.keys?.keys(), blocks: trust.blocks.values(), files });
}

/** Every input is either used or listed here, so that nobody believes in a check that was never made. */
export function unusedInputs(trust: Trust, used: Iterable<string>): string[] {
  const isUsed = new Set(used);
  return allInputs(trust)
    .filter((name) => !isUsed.has(name))
    .map((name) => `${name} was unused: nothing that was checked names it.`);
}
