import { onTestFinished } from "vitest";

/** Changes some of the product's limits for one test, so that it need not wait for a real time-out. */
export function limitsForTest(limits, changes) {
  const before = { ...limits };
  Object.assign(limits, changes);
  onTestFinished(() => void Object.assign(limits, before));
}
