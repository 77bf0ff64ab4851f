import { constants } from "node:os";

/** A repeat is ignored: npm passes on the signal that a terminal has already sent to the whole group. */
export const untilSignalled = (): Promise<void> =>
  new Promise((resolve) => {
    process.on("SIGTERM", resolve).on("SIGINT", resolve);
  });

/** Left to itself, a signal skips the handlers of "exit", which remove temporary files. */
export function exitCleanlyOnSignals(): void {
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"] as const)
    process.on(signal, () => process.exit(128 + constants.signals[signal]));
}
