import { concatBytes, fromUtf8, sameBytes, toHex } from "../../core/base/encoding.js";
import { checkpointBody, isSignedBy, namesKey, parseCheckpoint } from "../../core/log/checkpoint.js";
import { verifyCosignature } from "../../core/log/cosignature.js";
import { depthLeftForCalendars } from "../../core/log/record-proof.js";
import { parseVerifierKey, readSignatureLine, signaturesBy } from "../../core/log/signed-note.js";
import { Frontier, leafHash, type TreeHead } from "../../core/log/tree.js";
import { hasProofOfWork, parseHeader } from "../../core/ots/block-header.js";
import { decodeTimestamp } from "../../core/ots/codec.js";
import { claimsOf, depthOf } from "../../core/ots/timestamp.js";
import { type Batch, digestOf } from "../store/batches.js";
import type { NumberedKey } from "../store/keys.js";
import { scanEntries } from "../store/scan.js";
import type { Tables } from "../store/store.js";
import type { Fault } from "./check-filing.js";

export type Inspect = (row: string, find: () => Fault | Promise<Fault>) => Promise<void>;

/** Rebuilds the tree from its entries, and compares each checkpoint and batch with it on the way. */
export async function checkTree(
  tables: Tables,
  counts: { batches: number; anchored_batches: number },
  inspect: Inspect,
  advance: (rows: number) => void,
): Promise<void> {
  const tree = new Frontier();
  const keys = await tables.keys.all();
  const originOf = (number: number) => keys.find(({ originNumber }) => originNumber === number)?.origin ?? "";
  let batched = 0;
  const cursors = await Promise.all([
    bySize("checkpoints", tables.checkpoints.all(), (row) =>
      inspect(`checkpoints size ${row.size}`, () => checkpointFault(keys, row, tree)),
    ),
    bySize("cosignatures", tables.cosignatures.all(), ({ size, originNumber, witnesses, lines }) =>
      inspect(`cosignatures size ${size}`, () =>
        cosignatureFault(checkpointBody(originOf(originNumber), tree), witnesses, lines),
      ),
    ),
    bySize("batches", tables.batches.all(), async (batch) => {
      const { size, firstIndex } = batch;
      await inspect(`batches size ${size}`, () =>
        firstIndex === batched
          ? checkpointFault(keys, batch, tree)
          : `It starts at ${firstIndex}, but the batch before it ends at ${batched}.`,
      );
      await inspect(`proofs size ${size}`, () => proofFault(batch));
      counts.batches++;
      if (batch.anchored) counts.anchored_batches++;
      batched = size;
    }),
  ]);
  // One damaged entry spoils every node above it and every later root. Only the first row is the one to repair.
  let isDamageReported = false;

  for await (const page of scanEntries(tables.sql)) {
    for (const { index, filingId, hasFiling, entry, nodes } of page) {
      const row = `log_entries index ${index}`;
      if (!hasFiling) await inspect(row, () => `Its filing, id ${filingId}, is missing.`);
      if (index !== tree.size)
        return inspect(
          `log_entries index ${tree.size}`,
          () => "The row is missing, so nothing after it can be checked.",
        );
      if (!sameBytes(concatBytes(...tree.append(leafHash(entry))), nodes) && !isDamageReported) {
        isDamageReported = true;
        await inspect(row, () => "Its tree nodes do not follow from the entries up to it.");
      }
      for (const cursor of cursors) while (cursor.nextSize() <= tree.size) await cursor.checkNext();
    }
    advance(page.length);
  }
  for (const { name, nextSize } of cursors) {
    if (nextSize() < Infinity)
      await inspect(`${name} size ${nextSize()}`, () => `The log has only ${tree.size} entries.`);
  }
}

/** Steps through a table whose rows come in order of size. */
async function bySize<Row extends { size: number }>(
  name: string,
  rows: AsyncGenerator<Row>,
  check: (row: Row) => Promise<void>,
) {
  let next = await rows.next();
  return {
    name,
    nextSize: () => (next.done ? Infinity : next.value.size),
    async checkNext() {
      if (!next.done) await check(next.value);
      next = await rows.next();
    },
  };
}

async function checkpointFault(
  keys: NumberedKey[],
  row: { size: number; checkpoint: Uint8Array; keyNumber?: number },
  tree: TreeHead,
): Promise<Fault> {
  const checkpoint = parseCheckpoint(fromUtf8(row.checkpoint));
  const key = keys.find((each) => namesKey(checkpoint, each));
  if (!key || checkpoint.signatures.length > 1 || !(await isSignedBy(checkpoint, key)))
    return "The checkpoint is not as the log's key signed it.";
  if (key.number !== (row.keyNumber ?? key.number))
    return "It names another key than the one that signed it.";
  // A key's number is the index of the next.
  if (row.size > (keys[key.number]?.fromSize ?? Infinity))
    return "It was signed by a key that had been replaced.";
  const isTreeHead =
    row.size === tree.size && checkpoint.size === tree.size && sameBytes(checkpoint.root, tree.root);
  return isTreeHead ? undefined : "The entries do not give the checkpoint's root.";
}

async function cosignatureFault(body: string, witnesses: string[], lines: string[]): Promise<Fault> {
  const signatures = lines.flatMap((line) => readSignatureLine(line) ?? []);
  for (const key of witnesses.map((witness) => parseVerifierKey("witness", witness))) {
    const [own] = signaturesBy(key, signatures);
    if (!own || !(await verifyCosignature(body, key, own)))
      return `The cosignature of ${key.name} does not verify.`;
  }
  return undefined;
}

function proofFault(batch: Batch): Fault {
  const { size, proof, anchored, branches } = batch;
  if (anchored === null) return "The row is missing, so the batch would never be stamped.";
  if (anchored !== branches.some(({ anchor }) => anchor))
    return "Its anchored column disagrees with its branches.";
  const timestamp = proof && decodeTimestamp(proof, digestOf(batch));
  if (timestamp && depthOf(timestamp) > depthLeftForCalendars(size))
    return "The proof is too deep for a record's .ots.";

  const expected = new Set<string>();
  for (const { uri, commitment, anchor } of branches) {
    expected.add(`${uri} ${commitment}`);
    if (!anchor) continue;
    const header = parseHeader(anchor.header);
    if (!hasProofOfWork(header, anchor.network))
      return `The header of block ${anchor.height} lacks its proof of work.`;
    expected.add(`${anchor.height} ${toHex(header.merkleRoot)}`);
  }
  const claims = timestamp ? claimsOf(timestamp) : [];
  const found = new Set(
    claims.map(
      (claim) =>
        `${claim.kind === "bitcoin" ? claim.height : claim.kind === "pending" && claim.uri} ${toHex(claim.message)}`,
    ),
  );
  const isSame = found.size === expected.size && [...found].every((claim) => expected.has(claim));
  return isSame ? undefined : "The proof does not lead to the commitments and block headers in its branches.";
}
