/** Something the caller supplied cannot be used. The message says what, and what to change. */
export class InputError extends Error {
  override name = "InputError";
}

/** Puts a file's name before whatever `read` finds wrong with it. */
export async function naming<T>(path: string, read: () => T | Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (error) {
    if (error instanceof InputError)
      error.message = `${path === "-" ? "standard input" : path}: ${error.message}`;
    throw error;
  }
}
