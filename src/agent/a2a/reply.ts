// What passes between two parties. docs/exchange.md gives each of these in A2A's terms.
import { MAX_FILE_BYTES } from "../profile/profile.js";

export interface Offer {
  /** The record, with the sender's signature. */
  record: string;
  /** The file that the record pins as `terms.disclosure_sha256`. */
  disclosure?: Uint8Array;
}

/** What a party says to a proposal. */
export type Reply =
  /** `record` has both signatures. */
  | { outcome: "signed"; record: string }
  /** `counter` is a new offer, signed by the party that declines, and `disclosure` is the file that it pins. */
  | { outcome: "declined"; reason: string; counter?: string; disclosure?: Uint8Array }
  /** The party will sign and file the record later, or let the offer lapse. */
  | { outcome: "deferred"; reason: string }
  /** Nothing was decided, so the same proposal can be sent again. */
  | { outcome: "undecided"; reason: string };

/** What the A2A endpoint needs of a party. */
export interface Answerer {
  /** Never throws. */
  reply(record: string, disclosure?: Uint8Array): Promise<Reply>;
  /** An offer that this party received, and its answer as of now. It decides and signs nothing. */
  answered(signingSha256: string): Promise<{ record: string; reply: Reply } | undefined>;
}

/** Room for the largest v1.1 record (16 KiB) however JSON escapes it, and for a disclosure file in Base64. */
export const MAX_MESSAGE_BYTES = 128 * 1024 + Math.ceil(MAX_FILE_BYTES / 3) * 4;

/** Records travel as text and files as raw bytes, because a `data` part is parsed and written again. */
export const partsOf = (texts: string[], file?: Uint8Array): object[] => [
  ...texts.map((text) => ({ text })),
  ...(file ? [{ raw: Buffer.from(file).toString("base64"), filename: "disclosure" }] : []),
];

/** Whether this is A2A 1.0. Patch numbers do not count. */
export const isSupportedVersion = (version: string): boolean => /^1\.0(\.\d+)?$/.test(version.trim());
