import { execSync } from "node:child_process";
import { existsSync, mkdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ROOT } from "../test/support/examples.js";

export const RELEASE = { name: "release 0.2.0", commit: "cd33c56" };

/** The release's folder, built once from this repository's history. RELEASE_DIR names one that is already built. */
export function releasedFolder(): string {
  if (process.env.RELEASE_DIR) return process.env.RELEASE_DIR;
  const folder = join(tmpdir(), `chirograph-release-${RELEASE.commit}`);
  if (!existsSync(join(folder, "dist/verify.html"))) {
    mkdirSync(folder, { recursive: true });
    execSync(`git -C "${ROOT}" archive ${RELEASE.commit} | tar -x && npm ci --silent`, {
      cwd: folder,
      stdio: "inherit",
    });
  }
  return folder;
}

export const releasedCommand = (): string => join(releasedFolder(), "dist/cli/main.cjs");
