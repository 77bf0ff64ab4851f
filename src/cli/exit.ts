// How a command ends early: on an error, or on a signal.

import { getSystemErrorMap } from "node:util";
import { messageOf } from "../core/base/display.js";
import { ChirographError, hasCode, InputError } from "../core/base/errors.js";
import { withoutPasswords } from "../net/urls.js";
import { EXIT, type Exit, type JsonOption, mention, sayJson } from "./output.js";

/** The input was checked and failed, so the command exits 1. Any other error means that it could not be checked. */
export const doesNotHold = (message: string, cause?: Error) =>
  new ChirographError("does_not_hold", message, { cause });

/** These say that a step could not be taken, and nothing about its input. */
const NOT_VERDICTS = ["unreadable_file", "not_found", "not_ready", "bad_setting", "already_exists", "locked"];

/** For steps whose objections to their input are a verdict on it. */
export async function asVerdict<T>(step: () => T | Promise<T>): Promise<T> {
  try {
    return await step();
  } catch (error) {
    const isVerdict = error instanceof InputError && !NOT_VERDICTS.includes(error.code);
    throw isVerdict ? doesNotHold(error.message, error) : error;
  }
}

export function systemCause(error: unknown): string {
  const errno = error instanceof Error && "errno" in error ? Number(error.errno) : 0;
  return getSystemErrorMap().get(errno)?.[1] ?? messageOf(error);
}

export const explain = (error: unknown): string =>
  error instanceof Error && "path" in error ? `${error.path}: ${systemCause(error)}.` : messageOf(error);

/** These exit 1. They are told by code, since the build gives main.ts its own copy of each class. */
const VERDICTS = [
  "does_not_hold",
  "log_fault",
  "declined",
  "limit_reached",
  "id_used",
  "offer_lapsed",
  "already_replaced",
];

/** How an error ends a command, or its work on one file. `document` is what `--json` prints. */
export function outcomeOfError(error: unknown) {
  const [isVerdict, why] = [hasCode(error, ...VERDICTS), withoutPasswords(explain(error))];
  const cause = hasCode(error, "does_not_hold") ? error.cause : error;
  const code = cause instanceof Error && "code" in cause ? cause.code : undefined;
  return {
    result: isVerdict ? "failed" : "unchecked",
    why,
    document: { error: isVerdict ? "does_not_hold" : "could_not_check", code, why },
  } as const;
}

export function reportError({ json }: JsonOption, error: unknown, details: object = {}): Exit {
  const { result, why, document } = outcomeOfError(error);
  mention(...`chirograph: ${why}`.split("\n"));
  if (json) sayJson({ ...document, ...details });
  return EXIT[result];
}

/** A repeat is ignored: npm passes on the signal that a terminal has already sent to the whole group. */
export const untilSignalled = (): Promise<void> =>
  new Promise((resolve) => {
    process.on("SIGTERM", resolve).on("SIGINT", resolve);
  });
