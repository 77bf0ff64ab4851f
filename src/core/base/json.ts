import { printParseErrorCode, visit } from "jsonc-parser";
import { printable, quoted } from "./display.js";
import { fromUtf8, toUtf8 } from "./encoding.js";
import { ChirographError, InputError } from "./errors.js";
import {
  isJsonObject,
  type Json,
  type JsonObject,
  type JsonPath,
  pointerTo,
  WrittenNumber,
} from "./json-value.js";

/** The tokenizer recurses, so nesting is measured before it runs. */
const MAX_BRACKET_DEPTH = 512;
/** Room for a bundle around the largest record, with the five files that it can pin. */
export const MAX_JSON_BYTES = 8 * 1024 * 1024;

interface JsonFault {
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

class JsonError extends ChirographError<JsonFault["code"]> {
  constructor(
    code: JsonFault["code"],
    why: string,
    readonly pointer = "",
  ) {
    super(code, why);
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
      throw new JsonError("too_large", "The text is over 8 MiB, far more than any record or bundle.");
    }
    checkNesting(bytes);
    const text = typeof input === "string" ? input.replace(/^\uFEFF/, "") : decode(input);
    const plain = parseIfPlain(text);
    const isCompact = plain !== undefined && text[1] !== "\n" && text.endsWith("}");
    return { bytes, text, value: plain ?? parseStrictly(text), isCompact };
  } catch (error) {
    if (!(error instanceof JsonError)) throw error;
    return { bytes, fault: { code: error.code, pointer: error.pointer, why: error.message } };
  }
}

function decode(bytes: Uint8Array): string {
  try {
    return fromUtf8(bytes);
  } catch {
    throw new JsonError("bad_json", "The bytes are not UTF-8; save the file as UTF-8.");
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
      throw new JsonError("too_deep", `Brackets nest more than ${MAX_BRACKET_DEPTH} deep; flatten the JSON.`);
    }
  }
}

/**
 * The quick way, for text that is exactly as JSON.stringify writes it and whose numbers are all safe integers.
 * Such text can hide nothing from JSON.parse: a repeated name or another spelling would not be written back.
 * With `formsOfCompact`, which rests on it, this saves about 4% of a filing's processor time.
 */
export function parseIfPlain(text: string): JsonObject | undefined {
  try {
    const value: Json = JSON.parse(text);
    if (!isJsonObject(value)) return undefined;
    const isIndented = text[1] === "\n";
    const [written, given] = [JSON.stringify(value, null, isIndented ? 2 : 0), text.trimEnd()];
    // Evidence is indented and in ASCII, and every checkpoint in it has a dash that is not.
    const isPlain = written === given || (isIndented && inAscii(written) === given);
    return isPlain && hasOnlySafeIntegers(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** The same JSON, with an escape for each character outside ASCII. */
export const inAscii = (json: string): string =>
  json.replace(/[\u007f-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

function hasOnlySafeIntegers(value: Json | undefined): boolean {
  if (typeof value === "number") return Number.isSafeInteger(value);
  return typeof value !== "object" || value === null || Object.values(value).every(hasOnlySafeIntegers);
}

export function parseStrictly(text: string): JsonObject {
  const top: Json[] = [];
  const enclosing: (Json[] | JsonObject)[] = [];
  let container: Json[] | JsonObject = top;
  let name = "";
  let repeated: JsonError | undefined;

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
        repeated = new JsonError("duplicate_json_key", why, pointerTo([...path(), name]));
      },
      onLiteralValue(value: string | number | boolean | null, offset, length) {
        add(typeof value === "number" ? numberFrom(text.slice(offset, offset + length)) : value);
      },
      onError(code, _offset, _length, line, column) {
        const cause = printParseErrorCode(code).replace(/\B[A-Z]/g, " $&");
        const where = `line ${line + 1}, column ${column + 1}`;
        throw new JsonError("bad_json", `This is not JSON: ${cause.toLowerCase()} at ${where}.`);
      },
    },
    { disallowComments: true, allowTrailingComma: false },
  );

  const [value] = top;
  if (!isJsonObject(value)) throw new JsonError("bad_json", "The JSON must be one object, in { }.");
  if (repeated) throw repeated;
  return value;
}

const ORDINARY_MEMBER = { enumerable: true, writable: true, configurable: true };

function numberFrom(text: string): number | WrittenNumber {
  const written = new WrittenNumber(text);
  // Adding zero turns -0 into 0.
  return !written.isFraction && Number.isSafeInteger(written.value) ? written.value + 0 : written;
}

/**
 * Throws unless a program's value can be written as JSON without losing anything, since a Date or a Map
 * would otherwise be signed as `{}`. An object's member that is `undefined` counts as absent.
 */
export function requirePlainJson(root: unknown): void {
  const enclosing = new Set<unknown>();
  const visit = (value: unknown, path: JsonPath): void => {
    const what = enclosing.has(value) ? "an object that contains itself" : describeIfNotJson(value);
    if (what) {
      const where = printable(pointerTo(path)) || "The value";
      throw new InputError(
        "bad_shape",
        `${where} is ${what}, which JSON cannot hold. Use a string, a finite number, a boolean, null, an array or a plain object.`,
      );
    }
    if (typeof value !== "object" || value === null || value instanceof WrittenNumber) return;
    if (path.length >= MAX_BRACKET_DEPTH)
      throw new InputError("too_deep", `Values nest more than ${MAX_BRACKET_DEPTH} deep; flatten them.`);

    enclosing.add(value);
    // An array's own iterator also visits its holes, as undefined.
    const members = Array.isArray(value)
      ? value.entries()
      : Object.entries(value).filter(([, member]) => member !== undefined);
    for (const [step, member] of members) visit(member, [...path, step]);
    enclosing.delete(value);
  };
  visit(root, []);
}

function describeIfNotJson(value: unknown): string | undefined {
  if (value === undefined) return "undefined";
  if (typeof value === "number") return Number.isFinite(value) ? undefined : String(value);
  if (typeof value === "string" || typeof value === "boolean") return undefined;
  if (typeof value !== "object") return `a ${typeof value}`;
  if (value === null || value instanceof WrittenNumber) return undefined;
  if (Array.isArray(value))
    return Object.keys(value).length > value.length ? "an array with named members" : undefined;
  // Not a comparison with Object.prototype, which differs between a program's vm contexts.
  const prototype = Object.getPrototypeOf(value);
  if (prototype !== null && Object.getPrototypeOf(prototype) !== null)
    return `an instance of ${prototype.constructor?.name || "a class"}`;
  return Object.getOwnPropertySymbols(value).length > 0 ? "an object with a symbol as a name" : undefined;
}
