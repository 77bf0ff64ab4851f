import { createHash } from "node:crypto";
import { Point } from "@noble/ed25519";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { checkSignature, usableKey } from "../../../src/core/base/ed25519.js";
import { fastSignatureCheck } from "../../../src/server/intake/signature-check.js";

const L = Point.CURVE().n;
const toInteger = (bytes) => BigInt(`0x${Buffer.from(bytes).reverse().toString("hex")}`);
const toBytes = (integer) => Buffer.from(integer.toString(16).padStart(64, "0"), "hex").reverse();
const base64 = (point) => Buffer.from(point.toBytes()).toString("base64");

/** The eight points of small order: the multiples of L times a point whose order has the factor 8. */
function smallOrderPoints() {
  for (let y = 2n; ; y++) {
    try {
      const point = Point.fromBytes(toBytes(y));
      const torsion = point.multiply(L - 1n).add(point);
      if (torsion.double().double().is0()) continue;
      return Array.from({ length: 8 }, (_, i) => (i === 0 ? Point.ZERO : torsion.multiply(BigInt(i))));
    } catch {}
  }
}
const SMALL = smallOrderPoints();

const secret = 0x1234_5678n;
const own = Point.BASE.multiply(secret);
const key = usableKey(base64(own));
const message = Buffer.from("message");

function signWith(nonce, torsion = Point.ZERO, excess = 0n) {
  const commitment = (nonce === 0n ? Point.ZERO : Point.BASE.multiply(nonce)).add(torsion).toBytes();
  const challenge = toInteger(
    createHash("sha512").update(commitment).update(key.bytes).update(message).digest(),
  );
  return Buffer.concat([commitment, toBytes(((nonce + challenge * secret) % L) + excess)]);
}

test("only a canonical point of order L is a usable key", () => {
  expect(key).toBeDefined();
  for (const point of SMALL) expect(usableKey(base64(point))).toBeUndefined();
  for (const point of SMALL.slice(1)) expect(usableKey(base64(own.add(point)))).toBeUndefined();
  expect(usableKey(base64(own).slice(0, -1))).toBeUndefined();
});

describe.each([
  ["OpenSSL", checkSignature],
  ["the intake's check", fastSignatureCheck],
])("%s", (_, check) => {
  test("accepts an ordinary signature, and one whose R is the neutral point", async () => {
    expect(await Promise.all([77n, 0n].map((nonce) => check(key, message, signWith(nonce))))).toEqual([
      true,
      true,
    ]);
  });

  test("is cofactorless, and wants S below L", async () => {
    const signatures = [
      ...SMALL.slice(1).flatMap((torsion) => [signWith(77n, torsion), signWith(0n, torsion)]),
      signWith(77n, Point.ZERO, L),
      ...[L, 1n].map((excess) => signWith(0n, Point.ZERO, excess)),
      Buffer.concat([Point.ZERO.toBytes(), Buffer.alloc(32)]),
    ];
    expect(await Promise.all(signatures.map((signature) => check(key, message, signature)))).toEqual(
      Array(18).fill(false),
    );
  });

  test("gives each of many simultaneous signatures its own verdict", async () => {
    const sound = signWith(77n);
    const flips = fc.sample(fc.option(fc.nat(511), { freq: 2 }), { seed: 1, numRuns: 300 });
    const damaged = (bit) => sound.map((byte, i) => (i === bit >> 3 ? byte ^ (1 << (bit & 7)) : byte));
    const verdicts = await Promise.all(
      flips.map((bit) => check(key, message, bit === null ? sound : damaged(bit))),
    );
    expect(verdicts).toEqual(flips.map((bit) => bit === null));
  });
});
