import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";

/** These need no server, no child process and no build. */
const UNIT_TESTS = [
  "test/{core,verify,render}/**/*.test.ts",
  "test/layout.test.ts",
  "test/**/*.unit.test.ts",
];
/** These replace a module, so they cannot share the loaded modules with other files. */
const MOCKING_TESTS = ["test/net/sockets.test.ts"];

/** These take longest, and spend much of that waiting. Started last, they would leave the processors idle at the end. */
const LONG_TESTS = /\/test\/(faults\/|browser\/|package\.|cli\/sandbox\.)/;

class LongestFirst extends BaseSequencer {
  override async sort(files) {
    const rank = ({ moduleId }) => (LONG_TESTS.test(moduleId) ? 0 : 1);
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig({
  test: {
    // No test measures time. These only keep a broken build from hanging.
    testTimeout: 240_000,
    hookTimeout: 240_000,
    maxWorkers: 3,
    sequence: { sequencer: LongestFirst },
    // Loading and compiling the source again for each file would take longer than most files' tests.
    isolate: false,
    // A test's code runs too briefly to repay optimising it. Later versions of Node wait longer by themselves.
    execArgv: [
      "--liftoff-only",
      ...(process.version.startsWith("v20.") ? ["--interrupt-budget=500000"] : []),
    ],
    experimental: { fsModuleCache: true },
    projects: [
      { extends: true, test: { name: "unit", include: UNIT_TESTS } },
      {
        extends: true,
        test: {
          name: "servers",
          include: ["test/**/*.test.ts"],
          exclude: [...UNIT_TESTS, ...MOCKING_TESTS],
          globalSetup: "test/support/global-setup.ts",
        },
      },
      { extends: true, test: { name: "mocking", include: MOCKING_TESTS, isolate: true } },
    ],
  },
});
