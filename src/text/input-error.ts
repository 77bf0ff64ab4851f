/** Something the caller supplied cannot be used. The message says what, and what to change. */
export class InputError extends Error {
  override name = "InputError";
}
