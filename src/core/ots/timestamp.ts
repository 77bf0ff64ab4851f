import { messageOf } from "../base/display.js";
import { compareBytes, fromHex, sameBytes, toUtf8 } from "../base/encoding.js";
import type { BlockHeader, HeaderSource } from "./block-header.js";
import { applyOperation, compareOperations, type Operation } from "./operations.js";

/** A message, what is attested about it, and the messages derived from it. */
export interface Timestamp {
  readonly message: Uint8Array;
  readonly attestations: readonly Attestation[];
  readonly steps: readonly Step[];
}

export interface Step {
  readonly operation: Operation;
  readonly next: Timestamp;
}

export type Attestation =
  /** A claim that the message is the Merkle root of this block. */
  | { kind: "bitcoin"; height: number }
  /** A calendar's promise to have more later. */
  | { kind: "pending"; uri: string }
  | { kind: "unknown"; tag: Uint8Array; payload: Uint8Array };

export const ATTESTATION_TAGS = {
  bitcoin: fromHex("0588960d73d71901"),
  pending: fromHex("83dfe30d2ef90c8e"),
};

export const tagOf = (attestation: Attestation): Uint8Array =>
  attestation.kind === "unknown" ? attestation.tag : ATTESTATION_TAGS[attestation.kind];

/** By tag, then by value rather than by encoding, as the reference implementation sorts. */
function compareAttestations(a: Attestation, b: Attestation): number {
  if (a.kind === "bitcoin" && b.kind === "bitcoin") return a.height - b.height;
  if (a.kind === "pending" && b.kind === "pending") return compareBytes(toUtf8(a.uri), toUtf8(b.uri));
  const byTag = compareBytes(tagOf(a), tagOf(b));
  return byTag === 0 && a.kind === "unknown" && b.kind === "unknown"
    ? compareBytes(a.payload, b.payload)
    : byTag;
}

/** An attestation with the message that it is about. */
export type Claim = Attestation & { message: Uint8Array };
export type BitcoinClaim = Extract<Claim, { kind: "bitcoin" }>;
export type PendingClaim = Extract<Claim, { kind: "pending" }>;

/** Builds a node in written order, with repeats folded together. */
export function timestampOf(
  message: Uint8Array,
  attestations: readonly Attestation[],
  steps: readonly Step[],
): Timestamp {
  const sameOperation = runsOf(steps, (a, b) => compareOperations(a.operation, b.operation));
  return {
    message,
    attestations: runsOf(attestations, compareAttestations).map(([first]) => first),
    steps: sameOperation.map(mergeSteps),
  };
}

function mergeSteps([first, ...others]: [Step, ...Step[]]): Step {
  const nodes = others.map(({ next }) => next);
  return nodes.length === 0 ? first : { operation: first.operation, next: merge(first.next, nodes) };
}

function runsOf<T>(items: readonly T[], compare: (a: T, b: T) => number): [T, ...T[]][] {
  const runs: [T, ...T[]][] = [];
  for (const item of items.toSorted(compare)) {
    const run = runs.at(-1);
    if (run && compare(run[0], item) === 0) run.push(item);
    else runs.push([item]);
  }
  return runs;
}

function merge(first: Timestamp, others: Timestamp[]): Timestamp {
  const all = [first, ...others];
  return timestampOf(
    first.message,
    all.flatMap(({ attestations }) => attestations),
    all.flatMap(({ steps }) => steps),
  );
}

/** A straight path of operations, from a message to whatever `end` makes of their result. */
export function pathOf(
  message: Uint8Array,
  operations: readonly Operation[],
  end: (result: Uint8Array) => Timestamp,
): Timestamp {
  const [operation, ...rest] = operations;
  if (!operation) return end(message);
  const next = pathOf(applyOperation(operation, message), rest, end);
  return timestampOf(message, [], [{ operation, next }]);
}

export function nodesOf(root: Timestamp): Timestamp[] {
  const nodes: Timestamp[] = [];
  const visit = (node: Timestamp) => {
    nodes.push(node);
    for (const { next } of node.steps) visit(next);
  };
  visit(root);
  return nodes;
}

export const claimsOf = (root: Timestamp): Claim[] =>
  nodesOf(root).flatMap(({ message, attestations }) =>
    attestations.map((attestation) => ({ message, ...attestation })),
  );

/** Lowest block first. */
export const bitcoinClaimsOf = (root: Timestamp): BitcoinClaim[] =>
  claimsOf(root)
    .filter((claim) => claim.kind === "bitcoin")
    .sort((a, b) => a.height - b.height);

export const pendingClaimsOf = (root: Timestamp): PendingClaim[] =>
  claimsOf(root).filter((claim) => claim.kind === "pending");

export const nodeAt = (root: Timestamp, message: Uint8Array): Timestamp | undefined =>
  nodesOf(root).find((node) => sameBytes(node.message, message));

export const depthOf = ({ steps }: Timestamp): number =>
  steps.reduce((deepest, { next }) => Math.max(deepest, 1 + depthOf(next)), 0);

/** Merges `branch` in where the proof first reaches its message. */
export function graft(root: Timestamp, branch: Timestamp): Timestamp {
  if (sameBytes(root.message, branch.message)) return merge(root, [branch]);
  return {
    ...root,
    steps: root.steps.map(({ operation, next }) => ({ operation, next: graft(next, branch) })),
  };
}

/** Only the paths that lead to a wanted claim; undefined if none does. */
export function prune(node: Timestamp, isWanted: (claim: Claim) => boolean): Timestamp | undefined {
  const { message } = node;
  const attestations = node.attestations.filter((attestation) => isWanted({ ...attestation, message }));
  const steps = node.steps.flatMap(({ operation, next }) => {
    const kept = prune(next, isWanted);
    return kept ? [{ operation, next: kept }] : [];
  });
  return attestations.length + steps.length > 0 ? { message, attestations, steps } : undefined;
}

export const isSameClaim = (a: Claim, b: Claim): boolean =>
  compareAttestations(a, b) === 0 && sameBytes(a.message, b.message);

/** A real proof names one block for each calendar; a hostile one could make us ask for thousands. */
const MAX_BLOCKS_LOOKED_UP = 16;

export interface JudgedClaims {
  /** Lowest block first. */
  confirmed: { claim: BitcoinClaim; header: BlockHeader }[];
  wrong: BitcoinClaim[];
  /** Neither pending nor wrong. */
  unchecked: { claim: BitcoinClaim; why: string }[];
}

/** Holds each Bitcoin attestation against its block's header. */
export async function judgeClaims(timestamp: Timestamp, headerAt: HeaderSource): Promise<JudgedClaims> {
  const judged: JudgedClaims = { confirmed: [], wrong: [], unchecked: [] };
  const headers = new Map<number, Promise<BlockHeader>>();
  for (const claim of bitcoinClaimsOf(timestamp)) {
    try {
      if (!headers.has(claim.height) && headers.size === MAX_BLOCKS_LOOKED_UP) {
        throw new Error(`only the lowest ${MAX_BLOCKS_LOOKED_UP} blocks of a proof are looked up`);
      }
      const lookUp = headers.get(claim.height) ?? headerAt(claim.height);
      headers.set(claim.height, lookUp);
      const header = await lookUp;
      if (sameBytes(claim.message, header.merkleRoot)) judged.confirmed.push({ claim, header });
      else judged.wrong.push(claim);
    } catch (error) {
      judged.unchecked.push({ claim, why: messageOf(error) });
    }
  }
  return judged;
}
