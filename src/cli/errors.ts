import { getSystemErrorMap } from "node:util";
import { messageOf } from "../core/base/display.js";
import { hasCode, InputError } from "../core/base/errors.js";

/** The answer is no, as opposed to a question that could not be put. */
export class DoesNotHold extends Error {
  readonly code = "does_not_hold";
}

/** Whether the command exits 1. By code, since the build gives main.ts its own copy of each class. */
export const isVerdict = (error: unknown): boolean => hasCode(error, "does_not_hold", "log_fault");

/** These say that a step could not be taken, and nothing about its input. */
const OBSTACLES = ["unreadable_file", "not_found", "not_ready", "bad_setting", "already_exists", "locked"];

/** For steps whose objections to their input are a verdict on it. */
export async function asVerdict<T>(step: () => T | Promise<T>): Promise<T> {
  try {
    return await step();
  } catch (error) {
    throw error instanceof InputError && !OBSTACLES.includes(error.code)
      ? new DoesNotHold(error.message, { cause: error })
      : error;
  }
}

export function systemCause(error: unknown): string {
  const errno = error instanceof Error && "errno" in error ? Number(error.errno) : 0;
  return getSystemErrorMap().get(errno)?.[1] ?? messageOf(error);
}

export const explain = (error: unknown): string =>
  error instanceof Error && "path" in error ? `${error.path}: ${systemCause(error)}.` : messageOf(error);
