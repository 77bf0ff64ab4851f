import { concatBytes } from "../base/encoding.js";
import { assembleProof, MAX_DEPTH } from "../ots/codec.js";
import { append, type Operation, prepend, SHA256 } from "../ots/operations.js";
import { siblingSides } from "./tree.js";

/** Where one filing stands in its batch. */
interface LogPath {
  recordHash: Uint8Array;
  noteHash: Uint8Array;
  index: number;
  size: number;
  inclusion: Uint8Array[];
  checkpointHash: Uint8Array;
}

const LEAF = Uint8Array.of(0);
const NODE = Uint8Array.of(1);

/** From the record's hash to the entry, the leaf, the root and the stamped digest. */
function operationsOf({ noteHash, index, size, inclusion, checkpointHash }: LogPath): Operation[] {
  const standsLeft = siblingSides(index, size);
  const operations = [append(noteHash), SHA256, prepend(LEAF), SHA256];
  inclusion.forEach((sibling, level) => {
    if (standsLeft[level]) operations.push(prepend(concatBytes(NODE, sibling)), SHA256);
    else operations.push(append(sibling), prepend(NODE), SHA256);
  });
  return [...operations, append(checkpointHash), SHA256];
}

/** A record's `.ots`: its own path, then the one calendar proof that its whole batch shares. */
export const recordProof = (path: LogPath, batchProof: Uint8Array): Uint8Array =>
  assembleProof(path.recordHash, operationsOf(path), batchProof);

/** How deep a batch's calendar proof may be, so that the longest path in it still fits the format. */
export const depthLeftForCalendars = (size: number): number =>
  MAX_DEPTH - 6 - 3 * siblingSides(0, size).length;
