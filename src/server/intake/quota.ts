/** A limit that clients share. Its last part is kept for those who have used little, so that a few cannot take it all. */
export interface Quota {
  most: number;
  /** How much of `most` is kept back. */
  reserved: number;
  /** A client may draw on the reserve until it has this much. */
  share: number;
}

export const hasRoom = (
  { most, reserved, share }: Quota,
  { used, own }: { used: number; own: number },
): boolean => used < (own < share ? most : most - reserved);
