import {
  isJsonObject,
  type Json,
  type JsonObject,
  type JsonPath,
  pointerTo,
  WrittenNumber,
} from "../../base/json-value.js";

export const V1 = "a2a-agreement-v1";
export const V1_1 = "a2a-agreement-v1.1";
export type AgreementSchema = typeof V1 | typeof V1_1;

/** The format's canonical JSON. It is not RFC 8785: names sort by code point, and `1.0` stays `1.0`. */
export function canonicalJson(value: Json): string {
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  if (value instanceof WrittenNumber) return value.isFraction ? fractionText(value.value) : value.text;
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(",")}]`;
  return objectText(membersOf(value));
}

/** The whole record, and the text that its signatures cover, from one pass over the members. */
export function canonicalForms(record: JsonObject): { whole: string; signed: string } {
  const members = membersOf(record);
  const unsigned = objectText(members.filter((member) => !member.startsWith('"signatures":')));
  return { whole: objectText(members), signed: signedText(record, unsigned) };
}

/** The same, cut from the record's own text where JSON.stringify wrote that with its names already in order. */
export function formsOfCompact(
  record: JsonObject,
  text: string,
): ReturnType<typeof canonicalForms> | undefined {
  const member = `,"signatures":${JSON.stringify(record.signatures)}`;
  const at = text.indexOf(member);
  const isTopLevel =
    at >= 0 && Object.keys(record).indexOf("signatures") > 0 && !text.includes(member, at + 1);
  if (!isTopLevel || !hasNamesInOrder(record)) return undefined;
  return { whole: text, signed: signedText(record, text.slice(0, at) + text.slice(at + member.length)) };
}

function hasNamesInOrder(value: Json | undefined): boolean {
  if (Array.isArray(value)) return value.every(hasNamesInOrder);
  if (!isJsonObject(value)) return true;
  let last: string | undefined;
  for (const name in value) {
    if (last !== undefined && byCodePoint(last, name) >= 0) return false;
    if (!hasNamesInOrder(value[name])) return false;
    last = name;
  }
  return true;
}

const signedText = ({ schema }: JsonObject, unsigned: string) =>
  schema === V1_1 ? `${V1_1}\n${unsigned}` : unsigned;

const objectText = (members: string[]) => `{${members.join(",")}}`;

function membersOf(object: JsonObject): string[] {
  const members: string[] = [];
  for (const name of Object.keys(object).sort(byCodePoint)) {
    const value = object[name];
    if (value !== undefined) members.push(`${JSON.stringify(name)}:${canonicalJson(value)}`);
  }
  return members;
}

function byCodePoint(a: string, b: string): number {
  let i = 0;
  while (i < a.length && a.charCodeAt(i) === b.charCodeAt(i)) i++;
  return (a.codePointAt(i) ?? -1) - (b.codePointAt(i) ?? -1);
}

function fractionText(value: number): string {
  if (Object.is(value, -0)) return "-0.0";
  // Refused as unsafe_number, but the report still needs something to hash.
  if (!Number.isFinite(value)) return String(value);
  const [digits, exponentText] = value.toExponential().split("e");
  const exponent = Number(exponentText);
  if (exponent >= -4 && exponent <= 15) return Number.isInteger(value) ? `${value}.0` : String(value);
  return `${digits}e${exponent < 0 ? "-" : "+"}${String(Math.abs(exponent)).padStart(2, "0")}`;
}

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
