import { createFile } from "../files/durable.js";
import { InputError } from "../text/input-error.js";

export const taken = (path: string) =>
  new InputError(`${path} exists, and is never overwritten. Name another file.`);

export async function createOrRefuse(path: string, content: string, mode?: number): Promise<void> {
  if (!(await createFile(path, content, mode))) throw taken(path);
}
