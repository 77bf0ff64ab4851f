import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { depthLeftForCalendars, recordProof } from "../../../src/core/log/record-proof.js";
import { siblingSides } from "../../../src/core/log/tree.js";
import {
  decodeProof,
  decodeTimestamp,
  encodeProof,
  encodeTimestamp,
  MAX_DEPTH,
} from "../../../src/core/ots/codec.js";
import { claimsOf, depthOf } from "../../../src/core/ots/timestamp.js";
import { mayFollow } from "../../../src/net/calendars.js";
import { examplePath } from "../../support/examples.js";

const proof = readFileSync(examplePath("agreement/agreement.json.ots"));
const digest = Buffer.alloc(32, 7);
const read = (hex) => decodeTimestamp(Buffer.from(hex, "hex"), digest);
const codeOf = (attempt) => {
  try {
    attempt();
    return "read";
  } catch (error) {
    return error.code;
  }
};
const BLOCK_5 = "000588960d73d719010105";
const pending = (uri) =>
  `0083dfe30d2ef90c8e${Buffer.of(uri.length + 1, uri.length).toString("hex")}${Buffer.from(uri).toString("hex")}`;

test("a proof is written back byte for byte, and no part of it is a proof", () => {
  expect(Buffer.from(encodeProof(decodeProof(proof)))).toEqual(proof);
  for (let length = 0; length < proof.length; length++)
    expect(codeOf(() => decodeProof(proof.subarray(0, length)))).toBe("truncated");
  expect(codeOf(() => decodeProof(Buffer.concat([proof, Buffer.of(0)])))).toBe("trailing_bytes");
});

test.each([
  ["255 operations", "08".repeat(255) + BLOCK_5, "read"],
  ["256 operations", "08".repeat(256) + BLOCK_5, "too_deep"],
  ["a message of 4,096 bytes", "f3".repeat(7) + BLOCK_5, "read"],
  ["a message of 4,097 bytes", `${"f3".repeat(7)}f00100${BLOCK_5}`, "too_large"],
  ["every operation", `020308 67f001aaf101bbf2f3${BLOCK_5}`.replace(" ", ""), "read"],
  ["an unknown operation", `09${BLOCK_5}`, "malformed"],
  ["an empty append", `f000${BLOCK_5}`, "malformed"],
  ["a URI with a query", pending("https://a.example/?x"), "malformed"],
  ["spare bytes in an attestation", "000588960d73d71901020500", "trailing_bytes"],
  ["over 10,000 operations", `${`ff08${BLOCK_5}`.repeat(10_001)}${BLOCK_5}`, "too_large"],
])("%s: %#", (_, hex, expected) => {
  expect(codeOf(() => read(hex))).toBe(expected);
});

test("any order is read, one is written, and unknown attestations are kept", () => {
  const unknown = "00ffffffffffffffff02abcd";
  const timestamp = read(`fff2${BLOCK_5}ff${unknown}ff08${BLOCK_5}${BLOCK_5}`);
  expect(Buffer.from(encodeTimestamp(timestamp)).toString("hex")).toBe(
    `ff${BLOCK_5}ff${unknown}ff08${BLOCK_5}f2${BLOCK_5}`,
  );
  expect(claimsOf(timestamp).map(({ kind }) => kind)).toEqual(["bitcoin", "unknown", "bitcoin", "bitcoin"]);
});

test.each([1, 2, 3, 257, 2 ** 40 + 1])(
  "the room left for calendars exactly fills the deepest proof in a log of %d",
  (size) => {
    const path = {
      recordHash: digest,
      noteHash: digest,
      checkpointHash: digest,
      index: 0,
      size,
      inclusion: siblingSides(0, size).map(() => digest),
    };
    const rest = Buffer.from("08".repeat(depthLeftForCalendars(size)) + BLOCK_5, "hex");
    expect(depthOf(decodeProof(recordProof(path, rest)).timestamp)).toBe(MAX_DEPTH);
  },
);

test.each([
  ["https://alice.btc.calendar.opentimestamps.org", true],
  ["https://finney.calendar.eternitywall.com/", true],
  ["http://127.0.0.1:9000/path", true],
  ["http://127.0.0.1:9001", false],
  ["http://alice.btc.calendar.opentimestamps.org", false],
  ["https://a.calendar.opentimestamps.org:8443", false],
  ["https://a.calendar.opentimestamps.org.evil.example", false],
  ["https://evil.example/a.calendar.opentimestamps.org", false],
  ["https://evilcalendar.opentimestamps.org", false],
  ["", false],
])("following %j: %s", (uri, expected) => {
  expect(mayFollow(uri, ["http://127.0.0.1:9000"])).toBe(expected);
});
