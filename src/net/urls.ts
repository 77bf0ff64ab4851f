import { InputError } from "../core/base/errors.js";

export const withoutTrailingSlash = (url: string): string => url.replace(/\/+$/, "");

/**
 * Masks the password of every URL in a text. It runs to the last `@`, because a password that was typed
 * without escapes may itself hold a `/`, `#` or `@`.
 */
export const withoutPasswords = (text: string): string =>
  text.replace(/(\/\/[^\s:/[]{0,256}:)\S{1,2048}@/g, "$1***@");

export interface Endpoint {
  /** Without the user name and password, so it is safe to print. */
  url: URL;
  /** The same, as an Authorization header. */
  authorization: string | undefined;
}

export const basicAuthorization = (login: string): string => `Basic ${Buffer.from(login).toString("base64")}`;

/** A `%` that starts no valid escape stands for itself. */
function unescaped(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** Reads an http or https URL whose password may have been typed as it is, with no escapes. */
export function parseEndpoint(text: string): Endpoint | undefined {
  const [, scheme, login, rest] = /^(https?:\/\/)(?:([^/[]*:.*|[^/]*)@)?(.+)$/i.exec(text.trim()) ?? [];
  if (!scheme || !URL.canParse(scheme + rest)) return undefined;
  const authorization = login && basicAuthorization(unescaped(login.includes(":") ? login : `${login}:`));
  return { url: new URL(scheme + rest), authorization: authorization || undefined };
}

export function requireEndpoint(text: string): Endpoint {
  const endpoint = parseEndpoint(text);
  if (endpoint) return endpoint;
  // Without its scheme, a login would not be recognised as part of a URL.
  throw new InputError(
    "bad_option",
    `${text.replace(/:(?!\/\/).*@/s, ":***@")} is not an http or https URL.`,
  );
}

/** Without the brackets of an IPv6 address, or the dot of a fully qualified name. */
export const hostnameOf = (url: URL): string => url.hostname.replace(/^\[|[\].]$/g, "");

export const portOf = (url: URL): string => url.port || (url.protocol === "https:" ? "443" : "80");
