// A record's files in a folder: SHA.json, SHA.json.ots, SHA.bundle.json, and the files that it pins under pinned/.
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import type { Evidence } from "../client/client.js";
import { identify } from "../client/records.js";
import { counted } from "../core/base/display.js";
import { fromBase64, tryBase64 } from "../core/base/encoding.js";
import { InputError } from "../core/base/errors.js";
import { sha256Hex } from "../core/base/platform.js";
import { readShape, valueOrThrow } from "../core/base/shape.js";
import { type Bundle, BundleShape, writeBundle } from "../core/records/bundle.js";
import { readIfPresent, replaceFile } from "../disk/durable.js";
import { verifyCommand } from "../render/commands.js";

export const bundlePath = (folder: string, address: string): string => join(folder, `${address}.bundle.json`);

/** Undefined if there is no such file, or it is damaged. */
export async function readSavedBundle(path: string): Promise<Bundle | undefined> {
  const bytes = await readIfPresent(path);
  return bytes && readShape(BundleShape, bytes).value;
}

/** Gives the file's path. A download never replaces a bundle that proves more, nor drops a pinned file from it. */
export async function saveBundle(folder: string, address: string, text: string): Promise<string> {
  const path = bundlePath(folder, address);
  const [earlier, bundle] = [await readSavedBundle(path), valueOrThrow(readShape(BundleShape, text))];
  const lost =
    earlier?.bitcoin && !bundle.bitcoin ? "names a block" : earlier?.ots && !bundle.ots && "holds a proof";
  if (lost)
    throw new InputError(
      "already_exists",
      `${path} already ${lost} and the service's copy does not, so it was left alone.`,
    );
  const { pins } = identify(bundle.record);
  const onlyEarlier = Object.entries(earlier?.pinned ?? {}).filter(
    ([sha256, encoded]) =>
      !bundle.pinned?.[sha256] &&
      pins.some((pin) => pin.sha256 === sha256) &&
      sha256Hex(tryBase64(encoded) ?? "") === sha256,
  );
  const pinned = { ...bundle.pinned, ...Object.fromEntries(onlyEarlier) };
  await replaceFile(path, onlyEarlier.length > 0 ? writeBundle({ ...JSON.parse(text), pinned }) : text);
  return path;
}

export type SavedEvidence = Awaited<ReturnType<typeof saveEvidence>>;

export async function saveEvidence({ address, bundle: text, report }: Evidence, folder: string) {
  const bundle = valueOrThrow(readShape(BundleShape, text));
  const pinned = bundle.pinned ?? {};
  const name = join(folder, address);
  const pinnedPath = (sha256: string) => join(folder, "pinned", sha256);

  await mkdir(Object.keys(pinned).length > 0 ? join(folder, "pinned") : folder, { recursive: true });
  const files = {
    record: `${name}.json`,
    ots: bundle.ots && `${name}.json.ots`,
    bundle: await saveBundle(folder, address, text),
  };
  await replaceFile(files.record, bundle.record);
  if (files.ots && bundle.ots) await replaceFile(files.ots, fromBase64(bundle.ots));
  for (const [sha256, encoded] of Object.entries(pinned))
    await replaceFile(pinnedPath(sha256), fromBase64(encoded));
  return {
    canonical_sha256: address,
    anchored: bundle.bitcoin !== null,
    files,
    pinned: report.pinned.map(({ sha256, what }) => ({
      sha256,
      what,
      file: sha256 in pinned ? pinnedPath(sha256) : null,
    })),
    log_key: bundle.log.key,
    verify: verifyCommand(files.bundle, bundle.log.key, "--online"),
  };
}

export function describeSaved({ files, pinned, anchored, verify }: SavedEvidence): string[] {
  const saved = new Set([...Object.values(files), ...pinned.map(({ file }) => file)]);
  const missing = pinned.filter(({ file }) => !file).length;
  const pending = files.ots
    ? "It is not anchored yet. Fetch it again later, or run `chirograph ots upgrade` on the bundle."
    : "It is not stamped yet, so there is no .ots. Fetch it again in a minute or two.";
  return [
    ...[...saved].flatMap((file) => (file ? `Saved ${file}` : [])),
    ...(missing > 0
      ? [
          `The service does not hold ${missing} of the ${counted(pinned.length, "file")} that the record pins. \`chirograph submit --attach\` adds them.`,
        ]
      : []),
    ...(anchored ? [] : [pending]),
    "",
    "Keep this command with the bundle. Its log key is what the service says its key is:",
    `  ${verify}`,
  ];
}
