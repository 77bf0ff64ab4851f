import { execSync } from "node:child_process";
import { existsSync, mkdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ROOT } from "../test/support/examples.js";

const COMMIT = "01db57e";

/** The command of release 0.1.0, built once from this repository's history. */
export function releasedCommand(): string {
  const folder = join(tmpdir(), `chirograph-release-${COMMIT}`);
  const command = join(folder, "dist/cli/main.cjs");
  if (!existsSync(command)) {
    mkdirSync(folder, { recursive: true });
    execSync(`git -C "${ROOT}" archive ${COMMIT} | tar -x && npm ci --silent`, {
      cwd: folder,
      stdio: "inherit",
    });
  }
  return command;
}
