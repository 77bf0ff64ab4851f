import { expect, test } from "vitest";
import { otherSpelling, readAddress, readDomain, readLookUp } from "../../../src/core/records/look-up.js";

const HASH = "12fa3e56424f2f3a950b74ba02c56ba21270e406ebedfd87c27816072c38efe7";
const OTHER = "7bd68ede08c9931a782a49d9290a4bd40936fae6c61ef924ede564865bf21616";

test.each([
  HASH,
  HASH.toUpperCase(),
  `sha256:${HASH}`,
  `SHA256: ${HASH}`,
  `0x${HASH}`,
  `\ufeff  ${HASH}\r\n`,
  HASH.replace(/.{8}/g, "$& "),
  `${HASH.slice(0, 40)}\n${HASH.slice(40)}`,
  `${HASH.slice(0, 40)}\u200b${HASH.slice(40)}`,
  `"${HASH}",`,
  `“${HASH}”`,
  `"canonical_sha256": "${HASH}"`,
  `${HASH}.json`,
  `${HASH}.json.ots`,
  `evidence/${HASH}.bundle.json`,
  `${HASH}  agreement.json`,
  `${HASH} *${OTHER}.json`,
  `SHA256 (${OTHER}.json) = ${HASH}`,
  `SHA2-256(agreement.json)= ${HASH}`,
  `https://records.example/agreement/${HASH}`,
  `<https://records.example/logs/receipt/${HASH}/?from=mail#terms>`,
  `https://records.example/agreement/${HASH}/pinned/${OTHER}`,
])("finds the address in %j", (pasted) => {
  expect(readLookUp(pasted)).toEqual({ address: HASH });
});

test.each([
  ["alder.example", "alder.example"],
  [" 'Alder.Example.' ", "alder.example"],
  ["https://alder.example/", "alder.example"],
  ["http://alder.example:8443/about?a=1", "alder.example"],
  ["alder.example/", "alder.example"],
  ["www.alder.example", "www.alder.example"],
  ["Bücher.example", "xn--bcher-kva.example"],
  ["https://例え.example/", "xn--r8jz45g.example"],
  ["xn--bcher-kva.example", "xn--bcher-kva.example"],
  ["https://alder.example/internationalisation", "alder.example"],
])("finds the domain in %j", (pasted, domain) => {
  expect([readLookUp(pasted), readDomain(pasted), readAddress(pasted)]).toEqual([
    { domain },
    domain,
    undefined,
  ]);
});

test.each([
  [HASH.slice(1), "has 63 hex digits"],
  [`${HASH}0`, "has 65 hex digits"],
  [`sha256:${HASH.slice(0, 24)}`, "has 24 hex digits"],
  [`${HASH.slice(1)}.json`, "has 63 hex digits"],
  [`https://records.example/agreement/${HASH.slice(2)}`, "has 62 hex digits"],
  [HASH.replace("0", "O"), 'holds "o", which is not a hex digit'],
  ["alder", "neither a record's address"],
  ["Alder Ltd. of Leeds", "neither a record's address"],
  ["12345", "neither a record's address"],
  ["<b>", "neither a record's address"],
  ["a".repeat(3000), "too long"],
])("says what is wrong with %j", (pasted, why) => {
  expect(() => readLookUp(pasted)).toThrow(why);
});

test("gives a domain's spelling with or without www", () => {
  expect(["alder.example", "www.alder.example", "www.example"].map(otherSpelling)).toEqual([
    "www.alder.example",
    "alder.example",
    "www.www.example",
  ]);
});
