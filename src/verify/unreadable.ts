import { type JsonReading, MAX_JSON_BYTES } from "../core/base/json.js";
import { isBundle } from "../core/records/bundle.js";
import { recognisedFormat, startOfText } from "../core/records/kinds.js";

/** What people pick by mistake, by how it begins once its bytes are read as text. */
const OTHER_FILES: [RegExp, string][] = [
  [/^\s*$/, "It is empty."],
  [/^(\uFFFDPNG|\uFFFD{3}|GIF8|RIFF)/, "It is a picture."],
  [/^%PDF/, "It is a PDF document."],
  [/^PK\W/, "It is a ZIP archive, or an office document."],
  [/^\s*</, "It is a web page, or other markup."],
  [/^\s*-----BEGIN /, "It is a key or a certificate."],
];

/** Why a file is no record and no bundle at all. That is a slip in choosing or copying it, and no finding about any record. */
export function whyUnreadable(reading: JsonReading): string | undefined {
  const isRecognised = isBundle(reading) || recognisedFormat(reading) !== undefined;
  const { value, fault } = reading;
  if (value) {
    if (isRecognised) return undefined;
    const holdsKeys = Object.keys(value).some((name) => /^(https:|keys$|public_key)/.test(name));
    return holdsKeys
      ? "It holds keys. Give it as your keys, together with the record or bundle to check."
      : "It is JSON, but has none of the members of a record or a bundle.";
  }
  // A repeated name or endless nesting is a way to make readers disagree, so it does count against a record.
  if (isRecognised && (fault.code === "duplicate_json_key" || fault.code === "too_deep")) return undefined;
  const start = startOfText(reading);
  const other = OTHER_FILES.find(([pattern]) => pattern.test(start))?.[1];
  if (other || reading.bytes.length > MAX_JSON_BYTES) return other ?? fault.why;
  const isCutShort = start.trimStart().startsWith("{") && /expected|unexpected end/.test(fault.why);
  return isCutShort ? `${fault.why} It may have been cut short or edited; get a fresh copy.` : fault.why;
}
