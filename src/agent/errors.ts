import { printableJson } from "../core/base/display.js";
import { ChirographError } from "../core/base/errors.js";

const MAX_REASON_LENGTH = 1000;

/** A reason as it is stored and passed on, whoever wrote it. */
export const shortened = (reason: string): string =>
  reason.length > MAX_REASON_LENGTH ? `${reason.slice(0, MAX_REASON_LENGTH).toWellFormed()}…` : reason;

/** Another party's text inside one of our sentences. Its own quotation marks cannot end the quotation. */
export const inQuotes = (text: string): string => printableJson(JSON.stringify(shortened(text)));

/** The other party said no. */
export class DeclinedError extends ChirographError<"declined"> {
  override name = "DeclinedError";

  constructor(
    readonly counterparty: string,
    /** From the other party, so nothing has checked it. */
    readonly reason: string,
  ) {
    super(
      "declined",
      `${counterparty} declined${reason ? `: ${inQuotes(reason)}` : ", and gave no reason."}`,
    );
  }
}
