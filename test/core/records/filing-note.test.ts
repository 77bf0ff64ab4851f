import fc from "fast-check";
import { expect, test } from "vitest";
import { jcs } from "../../../src/core/base/json-value.js";
import { readFilingNote, writeFilingNote } from "../../../src/core/records/filing-note.js";

test("a filing note is written in the form of RFC 8785, whatever its strings hold", () => {
  const text = fc.string({ unit: "binary" });
  const key = fc.record({
    url: text,
    kid: fc.option(text, { nil: undefined }),
    public_key: text,
    seen_at: text,
  });
  const notes = fc.record({
    kind: text,
    sha256: text,
    filed_at: text,
    rules: text,
    keys: fc.array(key, { maxLength: 3 }),
    salt: text,
  });
  fc.assert(
    fc.property(notes, (note) => {
      expect(writeFilingNote(note)).toBe(jcs({ schema: "chirograph-filing-v1", ...note }));
    }),
    { seed: 8785 },
  );
});

test("a filing note of an unknown kind is not read as any other", () => {
  const note = {
    sha256: "a".repeat(64),
    filed_at: "2027-01-04T10:10:00Z",
    rules: "0.3.0",
    keys: [],
    salt: "b".repeat(32),
  };
  expect(readFilingNote(writeFilingNote({ ...note, kind: "statement" })).kind).toBe("statement");
  expect(() => readFilingNote(writeFilingNote({ ...note, kind: "deed" }))).toThrow("/kind must be");
});
