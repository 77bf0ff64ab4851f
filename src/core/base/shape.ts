import * as v from "valibot";
import { BASE64_32_BYTES, HEX_32_BYTES } from "./encoding.js";
import { InputError } from "./errors.js";
import { parseInstant, RFC_3339 } from "./instant.js";
import { readJson } from "./json.js";
import { isJsonObject, type JsonObject, pointerTo, WrittenNumber } from "./json-value.js";

/** valibot's own object schemas also let arrays through. */
export const AnyObject = v.custom<JsonObject>(isJsonObject, "must be an object");

/** The sentence-ending for a value that is no object, or lacks a member, or has one too many. */
function objectMessage(issue: v.BaseIssue<unknown>): string {
  if (issue.expected === "Object") return "must be an object";
  return issue.expected === "never" ? "is not a known member; remove it" : "is missing";
}

export const closedObject = <E extends v.ObjectEntries>(entries: E) => v.strictObject(entries, objectMessage);
export const openObject = <E extends v.ObjectEntries>(entries: E) => v.object(entries, objectMessage);

export const matching = (pattern: RegExp, must: string) =>
  v.pipe(v.string(`must be ${must}`), v.regex(pattern, `must be ${must}`));
export const oneOf = <const T extends readonly string[]>(...options: T) =>
  v.picklist(options, `must be ${options.map((option) => `"${option}"`).join(" or ")}`);
export const listOf = <S extends v.GenericSchema>(item: S) => v.array(item, "must be an array");
/** For what another program wrote: a member that is null, or has any other form, counts as absent. */
export const maybe = <S extends v.GenericSchema>(shape: S) => v.fallback(v.optional(shape), undefined);

export const described = <S extends v.GenericSchema>(shape: S, description: string) =>
  v.pipe(shape, v.description(description));

export const AnyString = v.string("must be a string");
export const Integer = v.pipe(v.number("must be an integer"), v.integer("must be an integer"));
export const Count = v.pipe(Integer, v.minValue(0, "must not be negative"));
export const Sha256Hex = matching(HEX_32_BYTES, "64 lower-case hex digits");
export const Base64Of32Bytes = matching(BASE64_32_BYTES, "32 bytes in padded Base64");
export const Time = v.pipe(
  matching(RFC_3339, "an RFC 3339 time with a zone, such as 2026-10-01T09:30:00Z"),
  v.check((text) => parseInstant(text) !== undefined, "must be a date that exists"),
);

export type Shaped<T> =
  { value: T; fault?: undefined } | { value?: undefined; fault: { pointer: string; why: string } };

/** The typed value, or where and why it first departs from the shape. */
export function fitShape<S extends v.GenericSchema>(shape: S, input: unknown): Shaped<v.InferOutput<S>> {
  const result = v.safeParse(shape, input, { abortEarly: true });
  if (result.success) return { value: result.output };
  const [issue] = result.issues;
  const steps = issue.path ?? [];
  // An array or a fraction where an object belongs shows up as that object's first member at fault.
  const last = steps.at(-1);
  const misplaced =
    last?.type === "object" && (Array.isArray(last.input) || last.input instanceof WrittenNumber);
  const pointer = pointerTo((misplaced ? steps.slice(0, -1) : steps).map((step) => String(step.key)));
  return {
    fault: { pointer, why: `${pointer || "The value"} ${misplaced ? "must be an object" : issue.message}.` },
  };
}

export function readShape<S extends v.GenericSchema>(
  shape: S,
  input: string | Uint8Array,
): Shaped<v.InferOutput<S>> {
  const reading = readJson(input);
  return reading.fault ? { fault: reading.fault } : fitShape(shape, reading.value);
}

/** For callers that have no report to put a fault in. */
export function valueOrThrow<T>(shaped: Shaped<T>): T {
  if (shaped.fault) throw new InputError("bad_shape", shaped.fault.why);
  return shaped.value;
}

/** The other way round: an InputError that `read` throws becomes the fault. */
export function valueOrFault<T>(read: () => T): Shaped<T> {
  try {
    return { value: read() };
  } catch (error) {
    if (error instanceof InputError) return { fault: { pointer: "", why: error.message } };
    throw error;
  }
}
