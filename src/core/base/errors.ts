/** Programs branch on these, so that messages are free to improve. A later release may add more. */
export type InputErrorCode =
  // The text or bytes cannot be read.
  | "bad_json"
  | "duplicate_json_key"
  | "bad_shape"
  | "too_large"
  | "too_deep"
  | "wrong_kind"
  | "wrong_version"
  | "not_ots"
  | "truncated"
  | "trailing_bytes"
  | "malformed"
  | "bad_key"
  | "bad_checkpoint"
  // They can be read, but break a rule or contradict something else.
  | "refused"
  | "mismatch"
  | "wrong_key"
  | "log_fault"
  | "limit_reached"
  | "id_used"
  | "offer_lapsed"
  | "already_replaced"
  // The request cannot be carried out as it was made.
  | "bad_option"
  | "missing_origin"
  | "bad_setting"
  | "unreadable_file"
  | "not_found"
  | "not_ready"
  | "already_exists"
  | "locked";

/** The base of every error that Chirograph throws on purpose. */
export class ChirographError<Code extends string = string> extends Error {
  override name = "ChirographError";

  constructor(
    readonly code: Code,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** Something the caller supplied cannot be used. The message says what, and what to change. */
export class InputError extends ChirographError<InputErrorCode> {
  override name = "InputError";
}

/** Whether an error, ours or the system's, has one of these codes. */
export const hasCode = (error: unknown, ...codes: string[]): error is Error & { code: string } =>
  error instanceof Error && "code" in error && codes.some((code) => code === error.code);

/** Puts the name of a file or an option before whatever `read` finds wrong with it. */
export async function naming<T>(path: string, read: () => T | Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (error) {
    if (error instanceof InputError)
      error.message = `${path === "-" ? "standard input" : path}: ${error.message}`;
    throw error;
  }
}
