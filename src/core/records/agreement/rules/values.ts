import {
  hasMoreCodePoints,
  type JsonPath,
  pointerTo,
  WrittenNumber,
  walk,
} from "../../../base/json-value.js";
import { Remarks } from "../remarks.js";
import type { Scope } from "../shapes.js";

export const VALUE_LIMITS = { depth: 32, values: 20_000, codePoints: 4096, items: 64 };

const BEYOND_PRINTABLE_ASCII = /[^\x20-\x7e]/;
// Every control character but the tab.
const CONTROL = /[^\t\x20-\x7e\x80-\uffff]/;
const CONTROL_BUT_LINE_BREAK = /[^\t\n\r\x20-\x7e\x80-\uffff]/;

/** Far more than a report lists. Past it, no time goes into pointers that will not be shown. */
const MAX_REMARKS_BUILT = 64;

/** A fraction, or an integer too large to be read exactly. */
interface InexactNumber {
  pointer: string;
  kind: "out of range" | "price" | "v1 price" | "elsewhere";
}

/**
 * The rules on every value, wherever it stands. `fatal` holds the refusals that end verification, if there are any.
 * `numbers` is for `checkNumbers`.
 */
export function checkValues(scope: Scope): { fatal: Remarks | undefined; numbers: InexactNumber[] } {
  const numbers: InexactNumber[] = [];
  const tooDeep = new Remarks();
  const badText = new Remarks();
  const built = new Map<string, number>();
  const hasRoomFor = (kind: string) => {
    built.set(kind, (built.get(kind) ?? 0) + 1);
    return (built.get(kind) ?? 0) <= MAX_REMARKS_BUILT;
  };
  const refuseText = (path: JsonPath, why: string) => {
    if (hasRoomFor("text")) badText.refuse("bad_text", pointerTo(path), why);
  };
  const checkText = (text: string, path: JsonPath) => {
    if (text.length <= VALUE_LIMITS.codePoints && !BEYOND_PRINTABLE_ASCII.test(text)) return;
    const fault = textFault(text, scope.isV1);
    if (fault) refuseText(path, fault);
    else if (scope.isV1 && CONTROL.test(text) && hasRoomFor("line break")) {
      scope.remarks.notPortable(pointerTo(path), "holds a line break");
    }
  };

  let count = 0;
  walk(scope.record, (value, path) => {
    if (++count === VALUE_LIMITS.values + 1) {
      tooDeep.refuse("too_deep", "", `The record holds over ${VALUE_LIMITS.values} values; shorten it.`);
    }
    if (path.length + 1 === VALUE_LIMITS.depth && tooDeep.refusals.length === 0) {
      tooDeep.refuse(
        "too_deep",
        pointerTo(path),
        `Values nest ${VALUE_LIMITS.depth} deep; flatten the record.`,
      );
    }
    if (tooDeep.refusals.length > 0) return;
    const name = path[path.length - 1];
    if (typeof name === "string") checkText(name, path);
    if (typeof value === "string") checkText(value, path);
    else if (Array.isArray(value) && value.length > VALUE_LIMITS.items) {
      refuseText(path, `An array has over ${VALUE_LIMITS.items} items; shorten it.`);
    } else if (value instanceof WrittenNumber) {
      const kind = numberKind(value, path, scope.isV1);
      if (hasRoomFor(kind)) numbers.push({ kind, pointer: pointerTo(path) });
    }
  });
  return { fatal: [tooDeep, badText].find((remarks) => remarks.refusals.length > 0), numbers };
}

function textFault(text: string, isV1: boolean): string | undefined {
  if ((isV1 ? CONTROL_BUT_LINE_BREAK : CONTROL).test(text)) {
    return `Text holds a control character${isV1 ? "" : " or a line break"}; remove it.`;
  }
  if (!text.isWellFormed()) return "Text holds a lone surrogate; remove it.";
  if (hasMoreCodePoints(text, VALUE_LIMITS.codePoints)) {
    return `Text is over ${VALUE_LIMITS.codePoints} characters long; shorten it.`;
  }
  return undefined;
}

function numberKind(number: WrittenNumber, path: JsonPath, isV1: boolean): InexactNumber["kind"] {
  if (!number.isFraction || !Number.isFinite(number.value)) return "out of range";
  const top = String(path[0]);
  if (!top.startsWith("terms") && !top.startsWith("recorder")) return "elsewhere";
  // Rule book, section 4: under v1, the text wins over the reference verifier.
  return isV1 ? "v1 price" : "price";
}

/** Runs after the other rules. Where one of them has said what a member must be, other advice would mislead. */
export function checkNumbers(numbers: InexactNumber[], remarks: Remarks): void {
  const others = [...remarks.refusals];
  const refuse = (pointer: string, fault: string, advice: string) => {
    const own = others.find((other) => other.pointer !== "" && `${pointer}/`.startsWith(`${other.pointer}/`));
    remarks.refuse("unsafe_number", pointer, `${pointer} ${fault}. ${own?.why ?? advice}`);
  };
  for (const { kind, pointer } of numbers) {
    if (kind === "out of range")
      refuse(pointer, "is too large for JSON readers to agree on", "Write it as a string.");
    else if (kind === "price")
      refuse(pointer, "has a decimal point or an exponent", "Write an integer or a string.");
    else if (kind === "v1 price") remarks.notPortable(pointer, "is a fraction");
    else
      remarks.find("non_integer_number", pointer, `${pointer} is a fraction, which JSON tools may respell.`);
  }
}
