import { InputError } from "../core/base/errors.js";
import { createFile } from "../disk/durable.js";

export const alreadyExists = (path: string) =>
  new InputError("already_exists", `${path} exists, and is never overwritten. Name another file.`);

export async function createOrRefuse(path: string, content: string, mode?: number): Promise<void> {
  if (!(await createFile(path, content, mode))) throw alreadyExists(path);
}
