import { quoted } from "../core/base/display.js";
import { tryBase64 } from "../core/base/encoding.js";
import { InputError } from "../core/base/errors.js";
import { sha256Hex } from "../core/base/platform.js";
import { valueOrThrow } from "../core/base/shape.js";
import type { BundleParts } from "./parts.js";

/** The files in a bundle, by hash. Throws unless each is one that the record pins. */
export function pinnedFilesIn({ pinned, filed }: BundleParts): Map<string, Uint8Array> {
  const files = Object.entries(valueOrThrow(pinned).pinned ?? {}).map(([sha256, encoded]) => {
    if (!filed.value?.facts?.pins.some((pin) => pin.sha256 === sha256))
      throw new InputError(
        "mismatch",
        `The bundle holds a file, ${quoted(sha256)}, that the record does not pin.`,
      );
    const bytes = tryBase64(encoded);
    if (!bytes || sha256Hex(bytes) !== sha256)
      throw new InputError(
        "mismatch",
        `The bundle's copy of the pinned file ${sha256} does not have that hash.`,
      );
    return [sha256, bytes] as const;
  });
  return new Map(files);
}
