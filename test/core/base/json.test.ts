import fc from "fast-check";
import { expect, test } from "vitest";
import { instantOf, isAfter, parseInstant } from "../../../src/core/base/instant.js";
import {
  inAscii,
  MAX_JSON_BYTES,
  parseIfPlain,
  parseStrictly,
  readJson,
} from "../../../src/core/base/json.js";
import { WrittenNumber, walk } from "../../../src/core/base/json-value.js";
import { canonicalJson } from "../../../src/core/records/agreement/canonical.js";

test.each([
  [
    '{"b":1,"a":[1.0,-0,-0.0,1e2,1E16,0.00001,1.5e-7,123456789012345678901]}',
    '{"a":[1.0,0,-0.0,100.0,1e+16,1e-05,1.5e-07,123456789012345678901],"b":1}',
  ],
  ['{"🌳":1,"Ａ":2,"10":3,"9":4}', '{"10":3,"9":4,"Ａ":2,"🌳":1}'],
  ['{"__proto__":{"x":1},"constructor":2}', '{"__proto__":{"x":1},"constructor":2}'],
  ['\uFEFF{\r\n\t"a" : "\\u00e9\\/\\t"\r\n}\r\n', '{"a":"é/\\t"}'],
])("the canonical form of %j", (input, expected) => {
  expect(canonicalJson(readJson(Buffer.from(input)).value)).toBe(expected);
});

test.each([
  ["", "bad_json"],
  ["null", "bad_json"],
  ["[]", "bad_json"],
  ['{"a":NaN}', "bad_json"],
  ['{"a":01}', "bad_json"],
  ['{"a":1,}', "bad_json"],
  ['{"a":1} // note', "bad_json"],
  ['{"a":1}{}', "bad_json"],
  ['{"a":"\t"}', "bad_json"],
  ['{"a":\u00a01}', "bad_json"],
  ['{"a":1,"\\u0061":2}', "duplicate_json_key"],
  ['{"__proto__":1,"__proto__":2}', "duplicate_json_key"],
  [`{"a":${"[".repeat(512)}`, "too_deep"],
])("%j is refused as %s", (input, code) => {
  expect(readJson(input).fault.code).toBe(code);
});

test("a refusal names its cause", () => {
  expect(readJson(Buffer.from("\uFEFF{}", "utf16le")).fault.why).toContain("not UTF-8");
  expect(readJson('{\n"a" 1}').fault.why).toContain("line 2");
  expect(readJson('{"a":[{"b/":1,"b/":2}]}').fault.pointer).toBe("/a/0/b~1");
  expect(readJson({ a: 1 }).fault.why).toContain("as a string or as bytes");
});

test("the size limit holds at its edge", () => {
  expect(readJson("{}".padEnd(MAX_JSON_BYTES)).value).toEqual({});
  expect(readJson("{}".padEnd(MAX_JSON_BYTES + 1)).fault.code).toBe("too_large");
});

test("times are exact instants", () => {
  const ascending = [
    "0001-01-01T00:00:00Z",
    "2026-06-30T23:59:59.9999999Z",
    "2026-06-30t23:59:60z",
    "2026-07-01T02:00:00+02:00",
    "2026-07-01T00:00:00.0000001Z",
  ].map(instantOf);
  for (const [i, a] of ascending.entries())
    for (const [j, b] of ascending.entries()) expect(isAfter(a, b)).toBe(i > j);
  for (const text of [
    "2026-02-29T00:00:00Z",
    "2026-01-01T24:00:00Z",
    "2026-01-01T00:00:00",
    "2026-01-01 00:00:00Z",
  ])
    expect(parseInstant(text)).toBeUndefined();
});

test("whatever the quick reader reads, the strict reader reads to the same value", () => {
  const name = fc.oneof(
    fc.constantFrom("a", "b", "1", "0", "__proto__"),
    fc.string({ unit: "binary", maxLength: 2 }),
  );
  const leaf = fc.oneof(
    fc.jsonValue({ maxDepth: 1 }).map((value) => JSON.stringify(value)),
    fc.constantFrom(
      "0",
      "-0",
      "1.0",
      "1e2",
      "100",
      "1.5",
      "9007199254740991",
      "9007199254740993",
      "1e+21",
      '"\\ud800"',
      '"\\u0041"',
    ),
  );
  const { object } = fc.letrec((tie) => ({
    object: fc
      .array(fc.tuple(name, fc.oneof({ maxDepth: 3 }, leaf, tie("object"))), { maxLength: 3 })
      .map((members) => `{${members.map(([key, value]) => `${JSON.stringify(key)}:${value}`).join()}}`),
  }));
  const indented = object.map((text) => `${JSON.stringify(JSON.parse(text), null, 2)}\n`);
  const ways = { quick: 0, strict: 0 };
  const agree = (text) => {
    const quick = parseIfPlain(text);
    ways[quick ? "quick" : "strict"]++;
    if (quick)
      expect(JSON.stringify(Object.entries(quick))).toBe(JSON.stringify(Object.entries(parseStrictly(text))));
    if (quick) walk(parseStrictly(text), (value) => expect(value).not.toBeInstanceOf(WrittenNumber));
  };
  fc.assert(fc.property(fc.oneof(object, indented, indented.map(inAscii)), agree), {
    seed: 20_261_226,
    numRuns: 2000,
  });
  expect(Math.min(ways.quick, ways.strict)).toBeGreaterThan(500);
});

test("evidence in ASCII takes the quick way, and a name that is repeated under an escape does not", () => {
  expect(parseIfPlain('{\n  "note": "\\u2014 log"\n}\n')).toEqual({ note: "— log" });
  expect(readJson('{\n  "é": 1,\n  "\\u00e9": 1\n}\n').fault.code).toBe("duplicate_json_key");
});
