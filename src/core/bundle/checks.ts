import { InputError } from "../base/errors.js";

export const CHECK_NAMES = ["signatures", "log", "domains", "time"] as const;
export type CheckName = (typeof CHECK_NAMES)[number];

export interface Check {
  /** `unchecked`: nothing is wrong, but only an input of the auditor's own can make it `ok`. */
  result: "ok" | "failed" | "unchecked";
  why: string;
}

export const ok = (why: string): Check => ({ result: "ok", why });
export const failed = (why: string): Check => ({ result: "failed", why });
export const unchecked = (why: string): Check => ({ result: "unchecked", why });

/** A part that cannot be read fails the check that needs it, and no other. */
export async function failingOnBadInput<T extends Check>(check: () => T | Promise<T>): Promise<T | Check> {
  try {
    return await check();
  } catch (error) {
    if (error instanceof InputError) return failed(error.message);
    throw error;
  }
}

export const worstOf = (checks: Check[]): Check["result"] =>
  (["failed", "unchecked"] as const).find((result) => checks.some((check) => check.result === result)) ??
  "ok";
