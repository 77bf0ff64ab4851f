import { fromHex, reversed, toHex } from "../base/encoding.js";
import { wholeSeconds } from "../base/instant.js";
import { sha256 } from "../base/platform.js";

export const NETWORKS = ["mainnet", "regtest"] as const;
export type Network = (typeof NETWORKS)[number];

export const HEADER_HEX = /^[0-9a-f]{160}$/;

export interface BlockHeader {
  hex: string;
  /** In display order, as explorers show it. */
  hash: string;
  /** In wire order, as a proof reaches it. */
  merkleRoot: Uint8Array;
  /** The miner's clock, good to a couple of hours. RFC 3339. */
  time: string;
  /** Zero if the header's encoding of it is negative. */
  target: bigint;
}

/** A block that has been confirmed at its height. */
export interface Block {
  network: Network;
  height: number;
  hash: string;
  time: string;
}

/** Gives the header at a height, from a source that the caller trusts, or throws. */
export type HeaderSource = (height: number) => Promise<BlockHeader>;

function targetOf(bits: number): bigint {
  if (bits & 0x80_0000) return 0n;
  return BigInt(bits & 0x7f_ffff) << (8n * BigInt((bits >>> 24) - 3));
}

const EASIEST_TARGET = { mainnet: targetOf(0x1d00ffff), regtest: targetOf(0x207fffff) };

/** `hex` must match HEADER_HEX. */
export function parseHeader(hex: string): BlockHeader {
  const bytes = fromHex(hex);
  const view = new DataView(bytes.buffer, bytes.byteOffset);
  return {
    hex,
    hash: toHex(reversed(sha256(sha256(bytes)))),
    merkleRoot: bytes.subarray(36, 68),
    time: wholeSeconds(new Date(view.getUint32(68, true) * 1000)),
    target: targetOf(view.getUint32(72, true)),
  };
}

/** Whether the header meets its own target, and that target is one that the network allows. */
export const hasProofOfWork = ({ hash, target }: BlockHeader, network: Network): boolean =>
  target <= EASIEST_TARGET[network] && BigInt(`0x${hash}`) <= target;

export const blockOf = (network: Network, height: number, { hash, time }: BlockHeader): Block => ({
  network,
  height,
  hash,
  time,
});

export const SIMULATED = "simulated chain (regtest), not Bitcoin";

export const describeBlock = ({ network, height, hash, time }: Block): string =>
  `block ${height}, about ${time} (${hash})${network === "mainnet" ? "" : `, on a ${SIMULATED}`}`;
