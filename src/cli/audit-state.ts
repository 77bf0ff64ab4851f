// The file in which an auditor keeps the last checkpoint that passed. If the log later fails, it is the evidence.
import type { SignedCheckpoint } from "../client/remote-log.js";
import { InputError, naming } from "../core/base/errors.js";
import { AnyString, oneOf, openObject, readShape, valueOrThrow } from "../core/base/shape.js";
import { isSignedBy, parseCheckpoint, parseLogKey, stampedText } from "../core/log/checkpoint.js";
import { readIfPresent, replaceFile } from "../disk/durable.js";

const STATE_SCHEMA = "chirograph-audit-state-v1";
const StateShape = openObject({ schema: oneOf(STATE_SCHEMA), log_key: AnyString, checkpoint: AnyString });

export async function readAuditState(path: string): Promise<SignedCheckpoint | undefined> {
  const bytes = await readIfPresent(path).catch((error) => {
    throw Object.assign(error, { path });
  });
  if (!bytes) return undefined;
  return naming(path, async () => {
    const state = valueOrThrow(readShape(StateShape, bytes));
    const saved = { ...parseCheckpoint(state.checkpoint), key: parseLogKey(state.log_key) };
    if (!(await isSignedBy(saved, saved.key)))
      throw new InputError("bad_checkpoint", "The saved checkpoint is not signed by the saved key.");
    return saved;
  });
}

export function saveAuditState(path: string, head: SignedCheckpoint): Promise<void> {
  const state = { schema: STATE_SCHEMA, log_key: head.key.text, checkpoint: stampedText(head, head.key) };
  return replaceFile(path, `${JSON.stringify(state, null, 2)}\n`);
}
