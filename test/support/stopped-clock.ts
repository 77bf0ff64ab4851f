import { afterAll, onTestFinished, vi } from "vitest";

/** Stops `performance.now`, by which a service in this process ages its keys and its budgets, until the file's tests end. */
export function stoppedClock() {
  let now = performance.now();
  const spy = vi.spyOn(performance, "now").mockImplementation(() => now);
  afterAll(() => spy.mockRestore());
  return {
    advance(ms) {
      now += ms;
    },
  };
}

/** Moves the stopwatch on, so that no test waits. */
export function skipSeconds(seconds) {
  const now = performance.now.bind(performance);
  const stopwatch = vi.spyOn(performance, "now").mockImplementation(() => now() + seconds * 1000);
  onTestFinished(() => stopwatch.mockRestore());
}
