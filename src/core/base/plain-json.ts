import { printable } from "./display.js";
import { InputError } from "./errors.js";
import { MAX_BRACKET_DEPTH } from "./json.js";
import { type JsonPath, pointerTo, WrittenNumber } from "./json-value.js";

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
