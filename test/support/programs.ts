import { existsSync, readdirSync } from "node:fs";
import { delimiter, join } from "node:path";

const DEBIAN_POSTGRES = "/usr/lib/postgresql";
const folders = [
  ...(process.env.PATH ?? "").split(delimiter),
  "/usr/sbin",
  ...(existsSync(DEBIAN_POSTGRES) ? readdirSync(DEBIAN_POSTGRES).sort().reverse() : []).map((version) =>
    join(DEBIAN_POSTGRES, version, "bin"),
  ),
];

const PACKAGES = {
  initdb: "postgresql",
  "redis-server": "redis-server",
  chromium: "chromium",
  "firefox-esr": "firefox-esr",
  pgbouncer: "pgbouncer",
  nginx: "nginx",
  openssl: "openssl",
  promtool: "prometheus",
};

export const findProgram = (name) => folders.map((folder) => join(folder, name)).find(existsSync);

export const howToInstall = (name) =>
  `${name} is not installed. On Debian: apt-get install ${PACKAGES[name]}`;

export function requireProgram(name) {
  const path = findProgram(name);
  if (!path) throw new Error(howToInstall(name));
  return path;
}

/** In CI nothing is skipped: a test that lacks its program runs, and fails. */
export const lacks = (...names) => !process.env.CI && !names.every(findProgram);

export const missingPrograms = () => Object.keys(PACKAGES).filter((name) => !findProgram(name));
