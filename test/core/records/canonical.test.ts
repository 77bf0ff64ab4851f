import fc from "fast-check";
import { expect, test } from "vitest";
import { readJson } from "../../../src/core/base/json.js";
import {
  canonicalForms,
  canonicalJson,
  formsOfCompact,
} from "../../../src/core/records/agreement/canonical.js";

test("forms cut from a record's own text are those that the serialiser writes", () => {
  const name = fc.constantFrom(
    "a",
    "z",
    "2",
    "10",
    "signatures",
    "schema",
    "\uFF5E",
    "\u{1F600}",
    ',"signatures":[]',
  );
  const { object } = fc.letrec((tie) => ({
    object: fc.dictionary(
      name,
      fc.oneof({ maxDepth: 3 }, fc.constantFrom([], [1], "a2a-agreement-v1.1", "\t", null), tie("object")),
      { maxKeys: 4 },
    ),
  }));
  const texts = fc
    .tuple(object, fc.boolean())
    .map(([value, isSorted]) => (isSorted ? canonicalJson : JSON.stringify)(value));
  const ways = { cut: 0, serialised: 0 };
  const agree = (text) => {
    const { value, isCompact } = readJson(text);
    const cut = isCompact && formsOfCompact(value, text);
    ways[cut ? "cut" : "serialised"]++;
    if (cut) expect(cut).toEqual(canonicalForms(value));
  };
  fc.assert(fc.property(texts, agree), { seed: 20_261_226, numRuns: 5000 });
  expect(Math.min(ways.cut, ways.serialised)).toBeGreaterThan(200);
});
