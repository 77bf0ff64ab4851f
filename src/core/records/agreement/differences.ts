import { isJsonObject, type Json, type JsonPath, pointerTo } from "../../base/json-value.js";
import { canonicalJson } from "./canonical.js";

/** One place where two JSON values differ. A side that lacks the member is undefined. */
export interface Difference {
  pointer: string;
  expected: Json | undefined;
  found: Json | undefined;
}

/** Compares objects member by member and arrays item by item. */
export function differencesBetween(
  expected: Json | undefined,
  found: Json | undefined,
  path: JsonPath = [],
): Difference[] {
  if (isJsonObject(expected) && isJsonObject(found)) {
    // Maps, so that a member named "constructor" or "__proto__" is not looked up on the prototype.
    const [left, right] = [new Map(Object.entries(expected)), new Map(Object.entries(found))];
    return [...new Set([...left.keys(), ...right.keys()])].flatMap((name) =>
      differencesBetween(left.get(name), right.get(name), [...path, name]),
    );
  }
  if (Array.isArray(expected) && Array.isArray(found)) {
    return Array.from({ length: Math.max(expected.length, found.length) }, (_, index) =>
      differencesBetween(expected[index], found[index], [...path, index]),
    ).flat();
  }
  const textOf = (value: Json | undefined) => (value === undefined ? undefined : canonicalJson(value));
  return textOf(expected) === textOf(found) ? [] : [{ pointer: pointerTo(path), expected, found }];
}
