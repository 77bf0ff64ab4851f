import { readdir, stat } from "node:fs/promises";
import { join, resolve } from "node:path";
import { InputError } from "../core/base/errors.js";

/**
 * The files named, and those whose names match in each folder named, at any depth. Each comes once.
 * Hidden files and folders, and the files in `except`, are not looked at.
 */
export async function filesAmong(
  paths: string[],
  pattern: RegExp,
  except: string[] = [],
): Promise<{ files: string[]; skipped: number }> {
  if (paths.includes("-"))
    throw new InputError("bad_option", "Standard input can be read only when it is the one file.");
  const excepted = new Set(except.map((path) => resolve(path)));
  const found = new Map<string, string>();
  let skipped = 0;

  async function addFolder(folder: string): Promise<void> {
    // A folder that cannot be listed is passed on as a file, so that it is reported and the rest go on.
    const entries = await readdir(folder, { withFileTypes: true }).catch(
      () => void found.set(resolve(folder), folder),
    );
    for (const entry of (entries ?? []).sort((a, b) => (a.name < b.name ? -1 : 1))) {
      const path = join(folder, entry.name);
      if (entry.name.startsWith(".") || excepted.has(resolve(path))) continue;
      if (entry.isDirectory()) await addFolder(path);
      else if (pattern.test(entry.name) && (entry.isFile() || entry.isSymbolicLink()))
        found.set(resolve(path), path);
      else skipped++;
    }
  }

  for (const path of paths) {
    if ((await stat(path).catch(() => undefined))?.isDirectory()) await addFolder(path);
    else found.set(resolve(path), path);
  }
  return { files: [...found.values()], skipped };
}
