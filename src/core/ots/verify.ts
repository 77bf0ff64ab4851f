import { messageOf } from "../base/display.js";
import { sameBytes } from "../base/encoding.js";
import type { BlockHeader, HeaderSource } from "./block-header.js";
import { type BitcoinClaim, bitcoinClaimsOf, type Timestamp } from "./timestamp.js";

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
