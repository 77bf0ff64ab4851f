import { RemoteLog } from "../client/remote-log.js";
import { counted } from "../core/base/display.js";
import { toBase64 } from "../core/base/encoding.js";
import { InputError, naming } from "../core/base/errors.js";
import { AnyString, oneOf, openObject, readShape, valueOrThrow } from "../core/base/shape.js";
import { recomputeLog } from "../core/log/audit.js";
import {
  type Checkpoint,
  isSignedBy,
  type LogKey,
  parseCheckpoint,
  parseLogKey,
} from "../core/log/checkpoint.js";
import { readIfPresent, replaceFile } from "../disk/durable.js";
import { asVerdict } from "./errors.js";
import { EXIT, type Exit, type JsonOption, progressBar, report } from "./output.js";

const STATE_SCHEMA = "chirograph-audit-state-v1";
const StateShape = openObject({ schema: oneOf(STATE_SCHEMA), log_key: AnyString, checkpoint: AnyString });

async function readState(path: string): Promise<{ key: LogKey; checkpoint: Checkpoint } | undefined> {
  const bytes = await readIfPresent(path);
  if (!bytes) return undefined;
  return naming(path, async () => {
    const state = valueOrThrow(readShape(StateShape, bytes));
    const saved = { key: parseLogKey(state.log_key), checkpoint: parseCheckpoint(state.checkpoint) };
    if (!(await isSignedBy(saved.checkpoint, saved.key)))
      throw new InputError("bad_checkpoint", "The saved checkpoint is not signed by the saved key.");
    return saved;
  });
}

export async function audit(
  url: string,
  flags: JsonOption & { logKey?: string; state?: string },
): Promise<Exit> {
  const { logKey } = flags;
  const saved = flags.state ? await readState(flags.state) : undefined;
  const given = logKey ? await naming("--log-key", () => parseLogKey(logKey.trim())) : undefined;
  if (given && saved && given.text !== saved.key.text)
    throw new InputError("wrong_key", `${flags.state} belongs to another log, ${saved.key.text}.`);

  const log = new RemoteLog(url);
  const key = given ?? saved?.key ?? (await log.key());
  const bar = progressBar("entries");
  const head = await asVerdict(async () => {
    const checkpoint = await log.checkpoint(key);
    await recomputeLog(checkpoint, log.tile, {
      earlier: saved?.checkpoint,
      onProgress: (done) => bar.update(done, checkpoint.size),
    });
    return checkpoint;
  }).finally(bar.end);

  // Only after a pass: the old checkpoint is the evidence against a log that fails.
  if (flags.state)
    await replaceFile(
      flags.state,
      `${JSON.stringify({ schema: STATE_SCHEMA, log_key: key.text, checkpoint: head.text }, null, 2)}\n`,
    );
  const keySource = given ? "given" : saved ? "state" : "server";
  report(
    flags,
    {
      result: "ok",
      size: head.size,
      root: toBase64(head.root),
      log_key: key.text,
      key_source: keySource,
      extends: saved?.checkpoint.size ?? null,
    },
    `The log's ${counted(head.size, "entry", "entries")} give its signed root, ${toBase64(head.root)}.`,
    saved
      ? `It extends the saved checkpoint of ${counted(saved.checkpoint.size, "entry", "entries")}.`
      : "Not checked: that it was never rewritten. That takes a checkpoint saved earlier with --state.",
    ...(keySource === "server"
      ? [
          `Not checked: whose log this is. The key is the server's own claim, ${key.text}; give yours as --log-key.`,
        ]
      : []),
  );
  return EXIT.ok;
}
