import canonicalize from "canonicalize";

/** A number that a JavaScript number would misreport: a fraction (even `1.0`) or an unsafe integer. */
export class WrittenNumber {
  constructor(readonly text: string) {}

  get isFraction(): boolean {
    return /[.eE]/.test(this.text);
  }

  get value(): number {
    return Number(this.text);
  }

  toJSON(): number {
    return this.value;
  }
}

/** Parsed JSON. A plain `number` is always a safe integer. */
export type Json = null | boolean | number | string | WrittenNumber | Json[] | JsonObject;
export type JsonObject = { [name: string]: Json | undefined };

export function isJsonObject(value: unknown): value is JsonObject {
  return (
    typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof WrittenNumber)
  );
}

export type JsonPath = readonly (string | number)[];

/** RFC 6901. */
export function pointerTo(path: JsonPath): string {
  return path.map((step) => `/${String(step).replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
}

/** Visits every value, parents first. `path` is reused between calls: copy it to keep it. */
export function walk(root: Json, visit: (value: Json, path: JsonPath) => void): void {
  const path: (string | number)[] = [];
  const descend = (value: Json) => {
    visit(value, path);
    if (Array.isArray(value)) value.forEach(enter);
    else if (isJsonObject(value)) for (const name of Object.keys(value)) enter(value[name] ?? null, name);
  };
  const enter = (value: Json, step: string | number) => {
    path.push(step);
    descend(value);
    path.pop();
  };
  descend(root);
}

export function hasMoreCodePoints(text: string, limit: number): boolean {
  return text.length > limit && (text.length > 2 * limit || [...text].length > limit);
}

/** RFC 8785, the canonical form of receipts and filing notes. Agreements have their own. */
export const jcs = (value: object): string => canonicalize(value) ?? "";
