// Controls can drive a terminal; format characters can hide text or reverse its direction.
const UNSAFE_TO_SHOW = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu;

/** A stranger's text with every character that could act on a display spelled out instead. */
export function printable(text: string): string {
  return text.replace(UNSAFE_TO_SHOW, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

/** A stranger's text, short enough to stand inside one of our sentences. */
export function quoted(text: string): string {
  return `"${printable(text.length > 80 ? `${text.slice(0, 80)}…` : text)}"`;
}

/** JSON.stringify leaves C1 controls and direction marks as they are. */
export const printableJson = (json: string): string =>
  json.replace(/[\u007f-\u009f\p{Cf}\p{Zl}\p{Zp}]/gu, (found) =>
    found.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`),
  );

export const counted = (count: number, one: string, many = `${one}s`): string =>
  `${thousands(count)} ${count === 1 ? one : many}`;

// Not toLocaleString: its first call loads locale data, which slows every command's start.
export const thousands = (count: number): string => String(count).replace(/\B(?=(\d{3})+$)/g, ",");

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
