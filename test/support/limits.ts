import { afterAll, onTestFinished } from "vitest";

function change(limits, changes, onEnd) {
  const before = { ...limits };
  Object.assign(limits, changes);
  onEnd(() => void Object.assign(limits, before));
}

/** Changes some of the product's limits for one test, so that it reaches them without much data or a real time-out. */
export const limitsForTest = (limits, changes) => change(limits, changes, onTestFinished);

/** The same for all the tests of a file. Files share their modules, so a limit must never stay changed. */
export const limitsForFile = (limits, changes) => change(limits, changes, afterAll);
