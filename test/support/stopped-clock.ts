import { afterAll, vi } from "vitest";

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
