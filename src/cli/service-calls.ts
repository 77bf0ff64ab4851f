// What the commands that call a service have in common.

import { existsSync } from "node:fs";
import { ChirographClient } from "../client/client.js";
import { ServiceError } from "../client/http-recorder.js";
import type { IdentifiedRecord } from "../client/records.js";
import { identify } from "../client/records.js";
import { HEX_32_BYTES, toHex } from "../core/base/encoding.js";
import { InputError, naming } from "../core/base/errors.js";
import { readShape } from "../core/base/shape.js";
import { decodeProof, looksLikeProof } from "../core/ots/codec.js";
import { BundleShape } from "../core/records/bundle.js";
import { KINDS } from "../core/records/kinds.js";
import { readAddress } from "../core/records/look-up.js";
import type { RetryOptions } from "../net/retry.js";
import { asVerdict, doesNotHold } from "./exit.js";
import { readInput } from "./input.js";
import { type JsonOption, mention } from "./output.js";

export type ServerFlags = JsonOption & { server: string };

export const retriesShown = (signal?: AbortSignal): RetryOptions => ({
  signal,
  onRetry: (why, seconds) => mention(seconds > 0 ? `${why} Trying again in ${Math.ceil(seconds)} s.` : why),
});

export const clientFor = (url: string, signal?: AbortSignal) =>
  new ChirographClient(url, retriesShown(signal));

const recordIn = (path: string, content: string | Uint8Array) =>
  asVerdict(() => naming(path, () => identify(content)));

export const readRecord = async (path: string): Promise<IdentifiedRecord> =>
  recordIn(path, await readInput(path));

const RECORD_URL = new RegExp(`(https?://\\S+)/(?:${KINDS.join("|")})/[0-9a-f]{64}`, "i");

/** A record's file, bundle or `.ots`; or its address as it was pasted. A record's URL names the server too. */
export async function locate(
  target: string,
  { server }: ServerFlags,
): Promise<{ client: ChirographClient; address: string; text?: string }> {
  const isFile = target === "-" || (existsSync(target) && !HEX_32_BYTES.test(target.toLowerCase()));
  const address = isFile ? undefined : await naming(target, () => readAddress(target));
  if (address) return { client: clientFor(RECORD_URL.exec(target)?.[1] ?? server), address };

  const [client, bytes] = [clientFor(server), await readInput(target)];
  if (looksLikeProof(bytes))
    return { client, address: toHex((await naming(target, () => decodeProof(bytes))).timestamp.message) };
  return { client, ...(await recordIn(target, readShape(BundleShape, bytes).value?.record ?? bytes)) };
}

/** These errors exit 1, as failed checks do. Any other exits 2. */
const VERDICTS = ["refused", "too_large", "not_found", "erased", "bad_bundle"];

/** A ServiceError in the command's own words, and with its exit status. */
export function asCommandError(error: unknown): unknown {
  if (!(error instanceof ServiceError)) return error;
  if (error.code === "private")
    return new InputError("bad_option", "The record is private. Give its file rather than its address.");
  if (error.code === "unauthorized")
    return new InputError(
      "bad_setting",
      `${error.message} Set CHIROGRAPH_TOKEN to a token from the service's operator.`,
    );
  return VERDICTS.includes(error.code) ? doesNotHold(error.message, error) : error;
}
