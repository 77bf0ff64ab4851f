// A record's address or a party's domain, in the spellings that people paste.
import { counted, quoted } from "../base/display.js";
import { InputError } from "../base/errors.js";
import { domainOf } from "./agreement/definitions.js";

type LookUp = { address: string } | { domain: string };

/** Longer than any URL or checksum line that holds an address. */
const MAX_LENGTH = 2048;

const HASH = /(?<![0-9a-z])(?:0x)?([0-9a-f]{64})(?![0-9a-z])/;
/** `sha256sum --tag` and OpenSSL print the file's name first, and that name may be another hash. */
const TAGGED_FILE_NAME = /^sha2?-?256 ?\(.*\) ?=/;
/** What was probably meant as an address: one long word, perhaps with a prefix, a path or a file ending. */
const ATTEMPTED_HASH = /(?:^|[/:=])(?:0x)?([0-9a-z]{16,})(?:\.bundle)?(?:\.json)?(?:\.ots)?\/?$/;
const WRAPPING = /^[\s"'`“”„‘’«»<([]+|[\s"'`“”„‘’«»>)\],;]+$/g;

function unwrapped(text: string): string {
  if (text.length > MAX_LENGTH)
    throw new InputError("too_large", "That is too long for an address or a domain.");
  // Mail programs and PDF files put invisible characters into long words. The two joiners can be part of a name.
  return text
    .replace(/(?![\u200c\u200d])\p{Cf}/gu, "")
    .replace(WRAPPING, "")
    .toLowerCase();
}

/**
 * The address in a pasted hash, file name, checksum line or URL; undefined if there is none.
 * Throws if the text looks like an address that was mistyped.
 */
export function readAddress(pasted: string): string | undefined {
  const text = unwrapped(pasted).replace(TAGGED_FILE_NAME, "");
  const joined = text.replace(/\s/g, "");
  const address = (HASH.exec(text) ?? HASH.exec(joined))?.[1];
  if (address) return address;

  const attempt = ATTEMPTED_HASH.exec(joined)?.[1] ?? "";
  const strays = attempt.match(/[g-z]/g) ?? [];
  if (attempt === "" || strays.length > 3) return undefined;
  const mistake = strays[0]
    ? `holds ${quoted(strays[0])}, which is not a hex digit`
    : `has ${counted(attempt.length, "hex digit")}`;
  throw new InputError(
    "bad_option",
    `That ${mistake}. A record's address is a SHA-256 hash of 64 hex digits (0 to 9 and a to f).`,
  );
}

function domainIn(text: string): string | undefined {
  const url = text.includes("://") ? text : `https://${text}`;
  if (/\s/.test(text) || !URL.canParse(url)) return undefined;
  const { hostname } = new URL(url);
  // The URL parser reads a bare number as an IP address.
  return /\.\d+$/.test(hostname) ? domainOf(text) : domainOf(hostname);
}

/** The domain in a pasted name or URL, as records spell it: in lower case, with international names in Punycode. */
export function readDomain(pasted: string): string {
  const domain = domainIn(unwrapped(pasted));
  if (domain) return domain;
  throw new InputError("bad_option", "That is not a domain name, such as shop.example, nor a URL on one.");
}

export function readLookUp(pasted: string): LookUp {
  const address = readAddress(pasted);
  if (address) return { address };
  const domain = domainIn(unwrapped(pasted));
  if (domain) return { domain };
  throw new InputError(
    "bad_option",
    "That is neither a record's address (64 hex digits) nor a domain name, such as shop.example.",
  );
}

/** To a record, www.shop.example and shop.example are two parties. People use them for one another. */
export const otherSpelling = (domain: string): string =>
  (domain.startsWith("www.") && domainOf(domain.slice(4))) || `www.${domain}`;
