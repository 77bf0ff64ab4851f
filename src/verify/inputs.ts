// Names each of the auditor's inputs, so that a report can say which of them were used.

import { printable } from "../core/base/display.js";
import type { TrustedKey } from "../core/log/key-list.js";
import type { WitnessPolicy } from "../core/log/policy.js";
import type { BlockHeader } from "../core/ots/block-header.js";
import { PIN_NAMES } from "../core/records/format.js";
import type { ConfirmedBlock, HeldFile, Trust } from "./trust.js";

/** Some of the auditor's inputs. */
export interface Inputs {
  keyUrls?: Iterable<string>;
  logKeys?: readonly TrustedKey[];
  policy?: WitnessPolicy;
  measurerKeys?: readonly string[];
  blocks?: Iterable<ConfirmedBlock>;
  headers?: readonly BlockHeader[];
  anchoredBlock?: number;
  files?: readonly HeldFile[];
}

/** One name for each input, in an order that does not depend on the order in which they were given. */
export function namesOf(inputs: Inputs): string[] {
  const {
    keyUrls = [],
    logKeys = [],
    measurerKeys = [],
    policy,
    blocks = [],
    headers = [],
    anchoredBlock,
    files = [],
  } = inputs;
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
    files.map(({ name, what }) => `The ${what === "file" ? what : PIN_NAMES[what]} ${name}`).sort(),
  ];
  return [...new Set(names.flat())].map(printable);
}

export const allInputs = (trust: Trust): string[] =>
  namesOf({ ...trust, keyUrls: trust.keys?.keys(), blocks: new Set(trust.blocks.values()) });

/** Every input is either used or listed here, so that nobody believes in a check that was never made. */
export function unusedInputs(trust: Trust, used: Iterable<string>): string[] {
  const isUsed = new Set(used);
  return allInputs(trust)
    .filter((name) => !isUsed.has(name))
    .map((name) => `${name} was unused: nothing that was checked names it.`);
}
