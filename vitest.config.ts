import { defineConfig } from "vitest/config";

/** These need no server, no child process and no build. */
const UNIT_TESTS = [
  "test/{core,verify,render}/**/*.test.ts",
  "test/layout.test.ts",
  "test/**/*.unit.test.ts",
];

export default defineConfig({
  test: {
    // No test measures time. These only keep a broken build from hanging.
    testTimeout: 240_000,
    hookTimeout: 240_000,
    maxWorkers: 2,
    experimental: { fsModuleCache: true },
    projects: [
      { extends: true, test: { name: "unit", include: UNIT_TESTS } },
      {
        extends: true,
        test: {
          name: "servers",
          include: ["test/**/*.test.ts"],
          exclude: UNIT_TESTS,
          globalSetup: "test/support/global-setup.ts",
        },
      },
    ],
  },
});
