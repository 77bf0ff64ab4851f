import { expect, test } from "vitest";
import { asName, asValue } from "../../src/render/html/text.js";

const seen = (markup) => markup.toString().replace(/<[^>]*>/g, "");

test.each([
  ["line breaks and tabs", "Deliver:\r\n\t40 chairs\n\n\t2 tables"],
  ["a soft hyphen", "Liefer\u00adbedingungen gelten"],
  ["Persian", "می\u200cخواهم ۱۰\u200cها کتاب"],
  ["Hindi", "क्\u200dष"],
  ["Thai", "สัญญา\u200bซื้อขาย"],
  ["emoji", "👩🏽\u200d🔧 ❤\ufe0f\u200d🔥 1\ufe0f\u20e3"],
])("shows %s as text", (_, text) => {
  expect(seen(asValue(text))).toBe(text);
});

test.each([
  ["pay \u202e001\u202c now", "pay \\u{202e}001\\u{202c} now"],
  ["from 100 \u200fto\u200f 200", "from 100 \\u{200f}to\\u{200f} 200"],
  ["1\u00ad000 chairs", "1\\u{ad}000 chairs"],
  ["pay\u200dpal and\u200b co", "pay\\u{200d}pal and\\u{200b} co"],
  ["https://ba\u00adnk.example/", "https://ba\\u{ad}nk.example/"],
  ["ba\u00adnk.example", "ba\\u{ad}nk.example"],
  ["می\u200c\u200cخواهم", "می\u200c\\u{200c}خواهم"],
  ["a blank\u3164", "a blank\\u{3164}"],
  ["hidden \u{e0041}\u{e0042}", "hidden \\u{e0041}\\u{e0042}"],
  ["ok ❤\ufe0f\ufe01\ufe02", "ok ❤\ufe0f\\u{fe01}\\u{fe02}"],
  ["over\rwritten \u001b[2J", "over\\u{d}written \\u{1b}[2J"],
  ["free\n\n\n\n\n\nor not", "free\n\n\n\n\\u{a}\\u{a}or not"],
])("shows what can deceive in %j as codes", (text, shown) => {
  expect(seen(asValue(text))).toBe(shown);
});

test("marks its own codes, so that text cannot imitate them, and allows nothing invisible in a name", () => {
  expect(asValue("\\u{202e}").toString()).not.toContain("<mark");
  expect(asValue("\u202e").toString()).toContain("<mark");
  expect(seen(asName("amo\u00adunt\n"))).toBe("amo\\u{ad}unt\\u{a}");
});
