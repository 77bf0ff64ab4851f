import { printParseErrorCode, visit } from "jsonc-parser";
import { quoted } from "./display.js";
import { fromUtf8, toUtf8 } from "./encoding.js";
import { isJsonObject, type Json, type JsonObject, pointerTo, WrittenNumber } from "./json-value.js";

/** The tokenizer recurses, so nesting is measured before it runs. */
export const MAX_BRACKET_DEPTH = 512;
/** Room for a bundle around the largest record, with the five files that it can pin. */
export const MAX_JSON_BYTES = 8 * 1024 * 1024;

export interface JsonFault {
  code: "too_large" | "too_deep" | "bad_json" | "duplicate_json_key";
  pointer: string;
  why: string;
}

/** The outcome of reading one JSON object. */
export type JsonReading = { bytes: Uint8Array } & (
  | {
      text: string;
      value: JsonObject;
      /** Whether `text` is exactly what JSON.stringify writes for `value`. */
      isCompact: boolean;
      fault?: undefined;
    }
  | { fault: JsonFault; value?: undefined }
);

class Unreadable extends Error {
  constructor(
    readonly code: JsonFault["code"],
    why: string,
    readonly pointer = "",
  ) {
    super(why);
  }
}

/** Reads a JSON object (RFC 8259), showing what JSON.parse hides: repeated names and number spellings. */
export function readJson(input: string | Uint8Array): JsonReading {
  const bytes = typeof input === "string" ? toUtf8(input) : input;
  try {
    if (!(bytes instanceof Uint8Array)) {
      const why = "Give the JSON as a string or as bytes, not as a parsed value.";
      return { bytes: new Uint8Array(), fault: { code: "bad_json", pointer: "", why } };
    }
    if (bytes.length > MAX_JSON_BYTES) {
      throw new Unreadable("too_large", "The text is over 8 MiB, far more than any record or bundle.");
    }
    checkNesting(bytes);
    const text = typeof input === "string" ? input.replace(/^\uFEFF/, "") : decode(input);
    const plain = parseIfPlain(text);
    const isCompact = plain !== undefined && text[1] !== "\n" && text.endsWith("}");
    return { bytes, text, value: plain ?? parseStrictly(text), isCompact };
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    return { bytes, fault: { code: error.code, pointer: error.pointer, why: error.message } };
  }
}

function decode(bytes: Uint8Array): string {
  try {
    return fromUtf8(bytes);
  } catch {
    throw new Unreadable("bad_json", "The bytes are not UTF-8; save the file as UTF-8.");
  }
}

const [QUOTE, BACKSLASH, OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = toUtf8('"\\[]{}');

function checkNesting(bytes: Uint8Array): void {
  let depth = 0;
  for (let i = 0; i < bytes.length; i++) {
    const byte = bytes[i];
    if (byte === QUOTE) {
      for (i++; i < bytes.length && bytes[i] !== QUOTE; i++) if (bytes[i] === BACKSLASH) i++;
    } else if (byte === CLOSE_ARRAY || byte === CLOSE_OBJECT) {
      depth--;
    } else if ((byte === OPEN_ARRAY || byte === OPEN_OBJECT) && ++depth > MAX_BRACKET_DEPTH) {
      throw new Unreadable(
        "too_deep",
        `Brackets nest more than ${MAX_BRACKET_DEPTH} deep; flatten the JSON.`,
      );
    }
  }
}

/**
 * The quick way, for text that is exactly as JSON.stringify writes it and whose numbers are all safe integers.
 * Such text can hide nothing from JSON.parse: a repeated name or another spelling would not be written back.
 */
export function parseIfPlain(text: string): JsonObject | undefined {
  try {
    const value: Json = JSON.parse(text);
    const isPlain =
      isJsonObject(value) && JSON.stringify(value, null, text[1] === "\n" ? 2 : 0) === text.trimEnd();
    return isPlain && hasOnlySafeIntegers(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

function hasOnlySafeIntegers(value: Json | undefined): boolean {
  if (typeof value === "number") return Number.isSafeInteger(value);
  return typeof value !== "object" || value === null || Object.values(value).every(hasOnlySafeIntegers);
}

export function parseStrictly(text: string): JsonObject {
  const top: Json[] = [];
  const enclosing: (Json[] | JsonObject)[] = [];
  let container: Json[] | JsonObject = top;
  let name = "";
  let repeated: Unreadable | undefined;

  const add = (value: Json) => {
    if (Array.isArray(container)) container.push(value);
    // Assignment would set the prototype, and the member would vanish from the signed bytes.
    else if (name === "__proto__") Object.defineProperty(container, name, { value, ...ORDINARY_MEMBER });
    else container[name] = value;
  };
  const open = (child: Json[] | JsonObject) => {
    add(child);
    enclosing.push(container);
    container = child;
  };
  const close = () => {
    container = enclosing.pop() ?? top;
  };

  visit(
    text,
    {
      onObjectBegin: () => open({}),
      onArrayBegin: () => open([]),
      onObjectEnd: close,
      onArrayEnd: close,
      onObjectProperty(property, _offset, _length, _line, _column, path) {
        name = property;
        if (repeated || !Object.hasOwn(container, name)) return;
        const why = `The name ${quoted(name)} appears twice in one object; keep one.`;
        repeated = new Unreadable("duplicate_json_key", why, pointerTo([...path(), name]));
      },
      onLiteralValue(value: string | number | boolean | null, offset, length) {
        add(typeof value === "number" ? numberFrom(text.slice(offset, offset + length)) : value);
      },
      onError(code, _offset, _length, line, column) {
        const cause = printParseErrorCode(code).replace(/\B[A-Z]/g, " $&");
        const where = `line ${line + 1}, column ${column + 1}`;
        throw new Unreadable("bad_json", `This is not JSON: ${cause.toLowerCase()} at ${where}.`);
      },
    },
    { disallowComments: true, allowTrailingComma: false },
  );

  const [value] = top;
  if (!isJsonObject(value)) throw new Unreadable("bad_json", "The JSON must be one object, in { }.");
  if (repeated) throw repeated;
  return value;
}

const ORDINARY_MEMBER = { enumerable: true, writable: true, configurable: true };

function numberFrom(text: string): number | WrittenNumber {
  const written = new WrittenNumber(text);
  // Adding zero turns -0 into 0.
  return !written.isFraction && Number.isSafeInteger(written.value) ? written.value + 0 : written;
}
