/** An exact time. Date would round below the millisecond and has no leap second. */
export interface Instant {
  /** Whole minutes since 1970 in UTC, so that second 60 sorts inside its own minute. */
  minute: number;
  second: number;
  /** The digits after the decimal point. */
  fraction: string;
}

export const RFC_3339 =
  /^([0-9]{4})-([0-9]{2})-([0-9]{2})[Tt]([01][0-9]|2[0-3]):([0-5][0-9]):([0-5][0-9]|60)(?:\.([0-9]+))?(?:[Zz]|([+-])([01][0-9]|2[0-3]):([0-5][0-9]))$/;

/** Reads RFC 3339 with a zone; undefined for anything else, impossible dates included. */
export function parseInstant(text: string): Instant | undefined {
  const match = RFC_3339.exec(text);
  if (!match) return undefined;
  const part = (group: number) => Number(match[group] ?? 0);
  const day = new Date(0);
  day.setUTCFullYear(part(1), part(2) - 1, part(3));
  if (day.getUTCMonth() !== part(2) - 1 || day.getUTCDate() !== part(3)) return undefined;
  const offset = (match[8] === "-" ? -1 : 1) * (part(9) * 60 + part(10));
  return {
    minute: day.getTime() / 60_000 + part(4) * 60 + part(5) - offset,
    second: part(6),
    fraction: match[7] ?? "",
  };
}

/** For times that a shape has already checked. */
export function instantOf(text: string): Instant {
  const instant = parseInstant(text);
  if (!instant) throw new RangeError(`${text} is not an RFC 3339 time with a zone`);
  return instant;
}

export function isAfter(a: Instant, b: Instant): boolean {
  if (a.minute !== b.minute) return a.minute > b.minute;
  if (a.second !== b.second) return a.second > b.second;
  return a.fraction.padEnd(b.fraction.length, "0") > b.fraction.padEnd(a.fraction.length, "0");
}

export const wholeSeconds = (date: Date): string => `${date.toISOString().slice(0, 19)}Z`;
