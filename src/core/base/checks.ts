import { InputError } from "./errors.js";

/** What would let an unchecked check be made. */
export interface Need {
  input: "logKey" | "keys" | "block" | "upgrade";
  /** Of the block to look up. */
  height?: number;
}

export interface Check {
  /** `unchecked`: nothing was found wrong, but the check could not be completed. */
  result: "ok" | "failed" | "unchecked";
  why: string;
  needs?: Need;
}

export const ok = (why: string): Check => ({ result: "ok", why });
export const failed = (why: string): Check => ({ result: "failed", why });
export const unchecked = (why: string, needs?: Need): Check => ({
  result: "unchecked",
  why,
  ...(needs && { needs }),
});

/** How one front end asks for an input: the library names an option, the command a flag, the page a field. */
export type Hints = Record<Need["input"], string>;

/** `{height}` in a hint stands for the block's height. */
export const withHint = (check: Check, hints: Hints): Check =>
  check.needs
    ? {
        ...check,
        why: `${check.why} ${hints[check.needs.input].replace("{height}", String(check.needs.height))}`,
      }
    : check;

/** A part that cannot be read fails the check that needs it, and no other. */
export async function failingOnBadInput<T extends Check>(check: () => T | Promise<T>): Promise<T | Check> {
  try {
    return await check();
  } catch (error) {
    if (error instanceof InputError) return failed(error.message);
    throw error;
  }
}

export const worstOf = (checks: readonly Pick<Check, "result">[]): Check["result"] =>
  (["failed", "unchecked"] as const).find((result) => checks.some((check) => check.result === result)) ??
  "ok";
