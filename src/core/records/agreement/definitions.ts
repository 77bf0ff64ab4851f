// The words that the format defines for itself, each narrower than JavaScript's own.
import { isJsonObject, type Json, WrittenNumber } from "../../base/json-value.js";

/** Unlike String.prototype.trim's set, this has U+001C–001F and U+0085 and lacks U+FEFF. */
export const SPACE =
  "\\u0009-\\u000d\\u001c-\\u0020\\u0085\\u00a0\\u1680\\u2000-\\u200a\\u2028\\u2029\\u202f\\u205f\\u3000";
const ONE_SPACE = new RegExp(`[${SPACE}]`);

export function trim(text: string): string {
  let start = 0;
  let end = text.length;
  while (start < end && ONE_SPACE.test(text.charAt(start))) start++;
  while (start < end && ONE_SPACE.test(text.charAt(end - 1))) end--;
  return text.slice(start, end);
}

export const isAbsent = (value: Json | undefined): value is null | undefined =>
  value === undefined || value === null;

export function isEmpty(value: Json | undefined): boolean {
  if (value instanceof WrittenNumber) return value.value === 0;
  if (Array.isArray(value)) return value.length === 0;
  return isJsonObject(value) ? Object.keys(value).length === 0 : !value;
}

function comparable(name: string): string {
  let end = name.length;
  while (name[end - 1] === ".") end--;
  return name.slice(0, end).toLowerCase();
}

const LABEL = "[a-z0-9](?:[a-z0-9-]*[a-z0-9])?";
const DOMAIN = new RegExp(`^${LABEL}(?:\\.${LABEL})+$`);

/** The form in which domains are compared, or undefined if the text is no domain. */
export function domainOf(text: string): string | undefined {
  const name = comparable(trim(text));
  return DOMAIN.test(name) ? name : undefined;
}

export const isUnder = (name: string, domain: string): boolean =>
  name === domain || name.endsWith(`.${domain}`);

export const areRelated = (a: string, b: string): boolean => isUnder(a, b) || isUnder(b, a);

const HTTPS_URL = new RegExp(`^https://([^@/?#${SPACE}]+)(?:[/?#]|$)`);

export const authorityOf = (url: string): string | undefined => HTTPS_URL.exec(trim(url))?.[1];

/** Empty if the text is no https URL. */
export const hostOf = (url: string): string => comparable(authorityOf(url)?.split(":", 1)[0] ?? "");
