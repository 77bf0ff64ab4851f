import { concatBytes, fromUtf8, sameBytes, toHex } from "../../core/base/encoding.js";
import { depthLeftForCalendars } from "../../core/bundle/record-proof.js";
import {
  isSignedBy,
  type LogKey,
  parseCheckpoint,
  parseLogKey,
  stampedDigest,
} from "../../core/log/checkpoint.js";
import { Frontier } from "../../core/log/frontier.js";
import { leafHash } from "../../core/log/tree.js";
import { hasProofOfWork, parseHeader } from "../../core/ots/block-header.js";
import { decodeTimestamp } from "../../core/ots/codec.js";
import { claimsOf, depthOf } from "../../core/ots/timestamp.js";
import type { Batch } from "../store/batches.js";
import type { Sql } from "../store/database.js";
import { scanEntries } from "../store/scan.js";
import { historyOn } from "../store/store.js";
import type { CheckResult } from "./check.js";

export type Fault = string | undefined;
export type Inspect = (row: string, find: () => Fault | Promise<Fault>) => Promise<void>;

export async function checkTree(
  sql: Sql,
  result: CheckResult,
  inspect: Inspect,
  advance: (rows: number) => void,
): Promise<void> {
  const history = historyOn(sql);
  const keyText = (await history.log.key()) ?? "";
  const batches = history.batches.all();
  const tree = new Frontier();
  let batch = (await batches.next()).value;
  let sealed = 0;
  // One damaged entry spoils every node above it and every later root. Only the first row is the one to repair.
  let isSpoilt = false;

  for await (const page of scanEntries(sql)) {
    for (const { index, filingId, hasFiling, entry, nodes } of page) {
      const row = `log_entries index ${index}`;
      if (!hasFiling) await inspect(row, () => `Its filing, id ${filingId}, is missing.`);
      if (index !== tree.size)
        return inspect(
          `log_entries index ${tree.size}`,
          () => "The row is missing, so nothing after it can be checked.",
        );
      if (!sameBytes(concatBytes(...tree.append(leafHash(entry))), nodes) && !isSpoilt) {
        isSpoilt = true;
        await inspect(row, () => "Its tree nodes do not follow from the entries up to it.");
      }
      if (batch?.size !== tree.size) continue;
      const [current, firstIndex] = [batch, sealed];
      await inspect(`batches size ${current.size}`, () =>
        checkpointFault(current, firstIndex, tree.root, parseLogKey(keyText)),
      );
      await inspect(`proofs size ${current.size}`, () => proofFault(current));
      result.batches++;
      if (current.anchored) result.anchored_batches++;
      sealed = current.size;
      batch = (await batches.next()).value;
    }
    advance(page.length);
  }
  if (batch) await inspect(`batches size ${batch.size}`, () => `The log has only ${tree.size} entries.`);
}

async function checkpointFault(
  batch: Batch,
  firstIndex: number,
  root: Uint8Array,
  key: LogKey,
): Promise<Fault> {
  const text = fromUtf8(batch.checkpoint);
  const checkpoint = parseCheckpoint(text);
  if (checkpoint.text !== text || !(await isSignedBy(checkpoint, key)))
    return "The checkpoint is not as the log's key signed it.";
  if (checkpoint.size !== batch.size || !sameBytes(checkpoint.root, root))
    return "The entries do not give the checkpoint's root.";
  return batch.firstIndex === firstIndex
    ? undefined
    : `It starts at ${batch.firstIndex}, but the batch before it ends at ${firstIndex}.`;
}

function proofFault({ size, checkpoint, proof, anchored, branches }: Batch): Fault {
  if (anchored === null) return "The row is missing, so the batch would never be stamped.";
  if (anchored !== branches.some(({ anchor }) => anchor))
    return "Its anchored column disagrees with its branches.";
  const timestamp = proof && decodeTimestamp(proof, stampedDigest(parseCheckpoint(fromUtf8(checkpoint))));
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
