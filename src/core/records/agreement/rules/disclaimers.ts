import { quoted } from "../../../base/display.js";
import { SPACE } from "../definitions.js";
import type { Scope } from "../members.js";

// JavaScript's \b knows only ASCII letters.
const WORD = "[\\p{L}\\p{N}_]";
const CLAIMS = [
  "performed|delivered|delivery|contract|binding|escrow|custody|solvent|lawful|fair|certified",
  "money (?:moved|was sent)",
  "funds? (?:moved|were sent|were transferred)",
  "payment (?:was|has been) (?:made|completed|settled|received)",
  `paid(?![${SPACE}]+for[${SPACE}]+(?:this|the)[${SPACE}]+record)`,
];
const OVERCLAIM = `(?<!${WORD})(?:${CLAIMS.join("|")}|guarantee${WORD}*)(?!${WORD})`;
const SUSPECT = new RegExp(`${CLAIMS.join("|")}|guarantee`);

/** Unicode classes take milliseconds to compile, and few records need them. */
const overclaimIn = (text: string) =>
  SUSPECT.test(text) ? new RegExp(OVERCLAIM, "u").exec(text)?.[0] : undefined;

/** Under v1.1, does_not_establish must use one word from each group. */
const REQUIRED_TOPICS = [["perform"], ["contract"], ["conduct record"], ["money", "payment", "paid"]];

const joined = (sentences: string[]) => sentences.join(" ").toLowerCase();

export function checkDisclaimers(establishes: string[], doesNot: string[], { isV1, remarks }: Scope): void {
  const claim = overclaimIn(joined(establishes));
  if (claim && isV1) remarks.notPortable("/establishes", `says ${quoted(claim)}`);
  else if (claim) {
    const why = `/establishes says ${quoted(claim)}, which signatures cannot establish; reword it.`;
    remarks.refuse("establishes_overclaims", "/establishes", why);
  }

  const denied = joined(doesNot);
  const at = "/does_not_establish";
  if (isV1) {
    if (doesNot.length < 3 || !(denied.includes("perform") || denied.includes("contract"))) {
      remarks.find(
        "disclaimer_thin",
        at,
        `${at} is thin: under three items, or silent on performance and contract.`,
      );
    }
    return;
  }
  for (const words of REQUIRED_TOPICS) {
    if (words.some((word) => denied.includes(word))) continue;
    remarks.refuse("disclaimer_incomplete", at, `${at} must mention ${words.map(quoted).join(" or ")}.`);
  }
}
