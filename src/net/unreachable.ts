import { messageOf } from "../core/base/display.js";
import { ChirographError } from "../core/base/errors.js";

type UnreachableCode = "unreachable" | "answer_too_large" | "unknown_block" | "unknown_signer" | "pending";

/** Another server could not be reached, or gave no usable answer. That is never a verdict. */
export class Unreachable extends ChirographError<UnreachableCode> {
  override name = "Unreachable";
  /** How long the server asked us to wait, if it did. */
  readonly retryAfterSeconds: number | undefined;

  constructor(
    message: string,
    details: ErrorOptions & { code?: UnreachableCode; retryAfterSeconds?: number } = {},
  ) {
    super(details.code ?? "unreachable", message, details);
    this.retryAfterSeconds = details.retryAfterSeconds;
  }
}

/** The useful part of a network error, which is often wrapped in others. */
export function causeOf(error: unknown): string {
  if (error instanceof Unreachable) return error.message;
  if (error instanceof Error && error.cause) return causeOf(error.cause);
  // OpenSSL's own message is a line of thread ids and source paths.
  const [, tlsReason] = /:SSL routines:[^:]*:([^:]+)/.exec(messageOf(error)) ?? [];
  return tlsReason ? `TLS failed (${tlsReason})` : messageOf(error);
}
