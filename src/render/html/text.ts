// A stranger's text on a page. The html tag escapes markup; these keep the text from disguising itself.
import { html } from "hono/html";

export type Html = ReturnType<typeof html>;

const scripts = (...names: string[]) => `[${names.map((name) => `\\p{Script_Extensions=${name}}`).join("")}]`;
const NEEDS_JOINERS = scripts(
  ...["Arabic", "Syriac", "Nko", "Mongolian", "Devanagari", "Bengali", "Gurmukhi", "Gujarati", "Oriya"],
  ...["Tamil", "Telugu", "Kannada", "Malayalam", "Sinhala", "Khmer", "Myanmar"],
);
const HAS_NO_SPACES = scripts("Thai", "Lao", "Khmer", "Myanmar");

/** Characters that cannot be seen, or that change how their neighbours are shown. */
const INVISIBLE = "[\\p{Cc}\\p{Cf}\\p{Cs}\\p{Zl}\\p{Zp}\\p{Default_Ignorable_Code_Point}]";

/** Where ordinary writing uses one of them. Controls of direction never count: they can reorder digits. */
const ORDINARY = [
  "\\t",
  // A long run of empty lines could push the rest of a sentence out of sight.
  "(?<!(?:\\n[^\\S\\n]{0,80}){4})\\r?\\n",
  "(?<=\\p{L}\\p{M}{0,2})\\u00ad(?=\\p{L})",
  `(?<=${NEEDS_JOINERS})[\\u200c\\u200d]`,
  `(?<=${HAS_NO_SPACES})\\u200b(?=${HAS_NO_SPACES})`,
  "(?<=[\\p{Extended_Pictographic}\\p{Emoji_Modifier}]\\ufe0f?)\\u200d(?=\\p{Extended_Pictographic})",
  "(?<=[\\p{Emoji}\\p{Ideographic}])\\p{Variation_Selector}",
  // Arabic signs that span the digits after them, and are visible.
  "[\\u0600-\\u0605\\u06dd]",
].join("|");

const HIDDEN_IN_NAME = new RegExp(`(${INVISIBLE}+)`, "u");
const HIDDEN_IN_PROSE = new RegExp(`((?:(?!${ORDINARY})${INVISIBLE})+)`, "u");

const codesOf = (hidden: string) => [...hidden].map((each) => `\\u{${each.codePointAt(0)?.toString(16)}}`);

/** The mark tells our codes from text that imitates them. `bdi` keeps right-to-left text from reordering ours. */
function withCodes(text: string, hidden: RegExp): Html {
  const pieces = text
    .split(hidden)
    .map((piece, i) =>
      i % 2 === 0 ? piece : html`<mark title="Invisible characters">${codesOf(piece)}</mark>`,
    );
  return html`<bdi>${pieces}</bdi>`;
}

/** A name, domain or file name, in which every invisible character is shown as its code. */
export const asName = (text: string): Html => withCodes(text, HIDDEN_IN_NAME);

/** Sentences in any language. Only the invisible characters that ordinary writing does not need become codes. */
export const asProse = (text: string): Html => withCodes(text, HIDDEN_IN_PROSE);

/** Only where the host that a reader sees is the host that a browser would connect to. */
const PLAIN_HTTPS_URL = /^https:\/\/[A-Za-z0-9.-]+(:\d{1,5})?([/?#][!-[\]-~]*)?$/;
const HASH_OR_KEY = /^(sha256:)?[A-Za-z0-9+/=]{32,}$/;
/** One word that may be read as a URL or a domain, where even a soft hyphen makes it another. */
const ADDRESS_LIKE = /^(?=\S*(:\/\/|\.\p{L}))\S+$/u;

/** A value from a record, whichever sort of text it is. */
export function asValue(text: string): Html {
  if (PLAIN_HTTPS_URL.test(text))
    return html`<a href="${text}" rel="nofollow noopener noreferrer" dir="ltr">${text}</a>`;
  if (HASH_OR_KEY.test(text)) return html`<code>${text}</code>`;
  return ADDRESS_LIKE.test(text)
    ? asName(text)
    : html`<span class="prose" dir="auto">${asProse(text)}</span>`;
}

/** The start of a long text, for a row of a table. */
export function excerpt(text: string, length = 160): string {
  const characters = [...text.slice(0, 2 * length + 1)];
  return characters.length > length ? `${characters.slice(0, length).join("")}…` : text;
}
