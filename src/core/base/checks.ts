/** What would let an unchecked check be made. */
export interface Need {
  input: "logKey" | "keys" | "block" | "header" | "file" | "bundle" | "upgrade";
  /** Of the block to look up. */
  height?: number;
}

/** `unchecked`: nothing was found wrong, but the check could not be completed. */
export type Result = "ok" | "failed" | "unchecked";

export interface Check {
  result: Result;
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

export const worstOf = (checks: readonly Pick<Check, "result">[]): Result =>
  (["failed", "unchecked"] as const).find((result) => checks.some((check) => check.result === result)) ??
  "ok";
