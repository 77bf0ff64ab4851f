import { getSystemErrorMap } from "node:util";
import { messageOf } from "../core/base/display.js";
import { InputError } from "../core/base/errors.js";

/** The answer is no, as opposed to a question that could not be put. */
export class DoesNotHold extends Error {
  override name = "DoesNotHold";
}

/** For steps whose every objection is a verdict on the input. */
export async function asVerdict<T>(step: () => T | Promise<T>): Promise<T> {
  try {
    return await step();
  } catch (error) {
    throw error instanceof InputError ? new DoesNotHold(error.message, { cause: error }) : error;
  }
}

export function systemCause(error: unknown): string {
  const errno = error instanceof Error && "errno" in error ? Number(error.errno) : 0;
  return getSystemErrorMap().get(errno)?.[1] ?? messageOf(error);
}

export const explain = (error: unknown): string =>
  error instanceof Error && "path" in error ? `${error.path}: ${systemCause(error)}.` : messageOf(error);
