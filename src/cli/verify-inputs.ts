// The auditor's own files and flags. They are read first, so that a slip in one is never blamed on a record.
import { toHex } from "../core/base/encoding.js";
import { InputError, naming } from "../core/base/errors.js";
import { parsePolicy } from "../core/log/policy.js";
import { trustedKeys } from "../core/log/trusted-key.js";
import type { Pin } from "../core/records/format.js";
import { type KeyFile, readKeyFile } from "../core/records/key-files.js";
import { type HeldFile, heldFile, PIN_OPTIONS } from "../core/records/pins.js";
import { type ConfirmedBlock, type PlainInputs, parseBlockList } from "../verify/inputs.js";
import { fromFile, readAndHash } from "./input.js";
import type { JsonOption } from "./output.js";

export interface VerifyFlags extends JsonOption {
  keys?: string[];
  keysOrigin?: string[];
  logKey?: string[];
  policy?: string;
  block?: ConfirmedBlock[];
  blocks?: string[];
  conduct?: string[];
  card?: string[];
  terms?: string[];
  now?: string;
  online?: boolean;
  logUrl?: string;
  recorderDomain?: string;
  anchoredBlock?: number;
  extract?: string;
  csv?: string;
  html?: string;
  quiet?: boolean;
}

export async function readInputs(flags: VerifyFlags): Promise<PlainInputs> {
  const { logKey: logKeys = [], now, recorderDomain, anchoredBlock } = flags;
  if (flags.logUrl && !flags.online) throw new InputError("bad_option", "--log-url needs --online.");
  await naming("--log-key", () => trustedKeys(logKeys));
  const policy =
    flags.policy === undefined
      ? undefined
      : await fromFile(flags.policy, (bytes) => parsePolicy(bytes) && bytes);
  const listed = (flags.blocks ?? []).map((path) =>
    fromFile(path, (bytes) => parseBlockList(new TextDecoder().decode(bytes))),
  );
  const blocks = [...(flags.block ?? []), ...(await Promise.all(listed)).flat()];
  const files = await Promise.all(
    PIN_OPTIONS.flatMap(([flag, what]) => (flags[flag] ?? []).map((path) => readHeldFile(path, what))),
  );
  return {
    keys: await readKeyFiles(flags),
    logKeys,
    policy,
    blocks,
    files,
    now,
    recorderDomain,
    anchoredBlock,
  };
}

/** A key set names its own URLs. Each key document takes the next --keys-origin. */
async function readKeyFiles({ keys = [], keysOrigin = [] }: VerifyFlags): Promise<KeyFile[]> {
  const origins = [...keysOrigin];
  const read = (bytes: Uint8Array) => {
    try {
      return readKeyFile(bytes);
    } catch (error) {
      if (!(error instanceof InputError) || error.code !== "missing_origin") throw error;
      if (origins.length > 0) return readKeyFile(bytes, origins.shift());
      throw new InputError(error.code, `${error.message} Use --keys-origin.`);
    }
  };
  const files: KeyFile[] = [];
  for (const path of keys) files.push(await fromFile(path, read));
  if (origins.length > 0)
    throw new InputError(
      "bad_option",
      "--keys-origin says where a key document in --keys came from; give both. A key set takes no origin.",
    );
  return files;
}

async function readHeldFile(path: string, what: Pin["what"]): Promise<HeldFile> {
  const { start, sha256 } = await readAndHash(path);
  return { ...heldFile(path, what, start), sha256: toHex(sha256) };
}
