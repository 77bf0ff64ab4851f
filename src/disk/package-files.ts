import { createRequire } from "node:module";
import { dirname, join } from "node:path";

const ROOT = dirname(createRequire(import.meta.url).resolve("chirograph/package.json"));

/** The path of a file that ships in this package, whether the caller runs from src/ or from dist/. */
export const packageFile = (path: string): string => join(ROOT, path);
