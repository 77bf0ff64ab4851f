import type { Logger } from "pino";
import type { ErrorDocument } from "../../core/api/documents.js";
import { messageOf } from "../../core/base/display.js";
import { ChirographError } from "../../core/base/errors.js";
import { isHalted, isUnavailable, isUnwritable } from "../store/database.js";
import type { Placement } from "../store/filings.js";

/** Why a request was not carried out. It is thrown inside the service, and is itself a Recorder's failed Answer. */
export class Failure extends ChirographError {
  readonly error: ErrorDocument;

  constructor(
    readonly status: number,
    code: string,
    why: string,
    readonly retryAfterSeconds?: number,
    details?: Partial<ErrorDocument>,
  ) {
    super(code, why);
    this.error = { error: code, why, ...details };
  }
}

export const notFound = (why: string) => new Failure(404, "not_found", why);
export const badRequest = (why: string) => new Failure(400, "bad_request", why);
export const badEnvelope = () => badRequest("record_canonical must be a string: the record's text.");
export const unavailable = (why: string) => new Failure(503, "unavailable", why, 2);
export const overloaded = () => unavailable("The service is overloaded. Try again shortly.");

let lastOutageLogged = Number.NEGATIVE_INFINITY;

/** What the caller is told about an error. Its real cause goes only to the operator's log. */
export function failureOf(error: unknown, logger: Logger): Failure {
  if (error instanceof Failure) return error;
  if (isHalted(error))
    return new Failure(
      503,
      "sealing_halted",
      "The log is halted until its operator acts, and takes nothing meanwhile. Try again later.",
      60,
    );
  // Only the message is logged, since a database error's other members can quote a row.
  if (!isUnavailable(error)) {
    logger.error({ why: messageOf(error), stack: error instanceof Error && error.stack }, "request failed");
    return new Failure(500, "internal_error", "The service failed. Its operator's log has the cause.");
  }
  if (performance.now() - lastOutageLogged > 1000) {
    logger.warn({ why: messageOf(error) }, "the database is unavailable");
    lastOutageLogged = performance.now();
  }
  const state = isUnwritable(error) ? "cannot store anything just now" : "is unavailable";
  return unavailable(`The database ${state}. Try again shortly; sending a record twice is safe.`);
}

/** Throws 410 for an erased filing. */
export function unlessErased<Found extends Placement>(filing: Found): Found {
  if (!filing.erasedAt) return filing;
  const details = { erased_at: filing.erasedAt.toISOString(), reason: filing.erasureReason ?? "" };
  const why = `The operator erased this record on ${details.erased_at.slice(0, 10)}, and it cannot be filed again. The reason given: ${details.reason}`;
  throw new Failure(410, "erased", why, undefined, details);
}
