/** What a party says to a proposal. */
export type Reply =
  /** `record` has both signatures. */
  | { outcome: "signed"; record: string }
  | { outcome: "declined"; reason: string }
  /** Nothing was decided, so the same proposal can be sent again. */
  | { outcome: "undecided"; reason: string };

/** Room for the largest v1.1 record (16 KiB), however JSON escapes it. */
export const MAX_MESSAGE_BYTES = 128 * 1024;
