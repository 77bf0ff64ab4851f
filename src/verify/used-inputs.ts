// Every input that an auditor gives is either used or reported as unused, so that nobody believes in a check that was never made.
import { printable } from "../core/base/display.js";
import type { RecordFacts } from "../core/records/format.js";
import { PIN_NAMES } from "../core/records/pins.js";
import type { AuditorInputs, ConfirmedBlock } from "./inputs.js";
import type { BundleParts } from "./parts.js";

/** An audit can bring a block for each of its files, so each list is indexed once. */
const indexes = new WeakMap<readonly ConfirmedBlock[], Map<number | string, ConfirmedBlock[]>>();

function blocksLike({ height, hash }: ConfirmedBlock, blocks: readonly ConfirmedBlock[]): ConfirmedBlock[] {
  const index = indexes.get(blocks) ?? new Map<number | string, ConfirmedBlock[]>();
  if (!indexes.has(blocks)) {
    for (const block of blocks)
      for (const key of [block.height, block.hash]) index.set(key, [...(index.get(key) ?? []), block]);
    indexes.set(blocks, index);
  }
  return [height, hash].flatMap((key) => index.get(key) ?? []);
}

/** Those inputs that say something about this file. */
export function inputsAbout(
  inputs: AuditorInputs,
  facts: RecordFacts | undefined,
  bundle?: BundleParts,
): AuditorInputs {
  const urls = facts?.publishers.map(({ keyUrl }) => keyUrl) ?? [];
  const bitcoin = bundle?.anchor.value?.bitcoin;
  const named = [
    facts?.lowerBound,
    bitcoin && bundle?.header && { height: bitcoin.height, hash: bundle.header.hash },
  ];
  return {
    ...inputs,
    keys: inputs.keys
      .filter(({ kind }) => kind === facts?.kind)
      .map(({ kind, keys }) => ({
        kind,
        keys: new Map(urls.flatMap((url) => (keys.has(url) ? [[url, keys.get(url) ?? []]] : []))),
      })),
    logKeys: inputs.logKeys.filter(({ key }) => key.text === bundle?.log.value?.log.key),
    policy: bundle && inputs.policy,
    // A bundle is dated by its own proof, and never by the auditor's say-so.
    anchoredBlock: bundle ? undefined : inputs.anchoredBlock,
    blocks: [...new Set(named.flatMap((block) => (block ? blocksLike(block, inputs.blocks) : [])))],
    files: inputs.files.filter(({ what }) => facts?.pins.some((pin) => pin.what === what)),
  };
}

/** One name for each input. */
export const namesOf = ({ keys, logKeys, policy, blocks, anchoredBlock, files }: AuditorInputs): string[] =>
  [
    ...keys.flatMap(({ kind, keys }) => [...keys.keys()].map((url) => `The ${kind} key for ${url}`)),
    ...logKeys.map(
      ({ key, lastBlock }) =>
        `The log key ${key.text}${lastBlock === undefined ? "" : `, up to block ${lastBlock}`}`,
    ),
    ...(policy
      ? [`The witness policy, of ${policy.witnesses.map(({ name }) => name).join(", ") || "no witness"}`]
      : []),
    ...blocks.map(({ height, hash }) => `Block ${height} (${hash})`),
    ...(anchoredBlock === undefined ? [] : [`The anchored block ${anchoredBlock}`]),
    ...files.map(({ name, what }) => `The ${PIN_NAMES[what]} ${name}`),
  ].map(printable);

export function unusedAmong(inputs: AuditorInputs, used: ReadonlySet<string>): string[] {
  const emptySets = inputs.keys
    .filter(({ keys }) => keys.size === 0)
    .map(() => "The key set was unused: it is empty.");
  const unused = namesOf(inputs).filter((name) => !used.has(name));
  return [...emptySets, ...unused.map((name) => `${name} was unused: nothing that was checked names it.`)];
}

export const unusedInputs = (
  inputs: AuditorInputs,
  facts: RecordFacts | undefined,
  bundle?: BundleParts,
): string[] => unusedAmong(inputs, new Set(namesOf(inputsAbout(inputs, facts, bundle))));
