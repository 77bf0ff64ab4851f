// A folder of evidence, as a party, `fetch` and `watch` keep it: for each record SHA.bundle.json, and
// optionally SHA.json, SHA.json.ots and the files that it pins, under pinned/.
import { mkdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Evidence } from "../client/client.js";
import { identify } from "../client/records.js";
import { fromBase64, tryBase64 } from "../core/base/encoding.js";
import { InputError } from "../core/base/errors.js";
import { sha256Hex } from "../core/base/platform.js";
import { readShape, valueOrThrow } from "../core/base/shape.js";
import { decodeProof } from "../core/ots/codec.js";
import { bitcoinClaimsOf } from "../core/ots/timestamp.js";
import { type Bundle, BundleShape, writeBundle } from "../core/records/bundle.js";
import { createFile, replaceFile } from "../disk/durable.js";
import { type Output, readToChange, writeOutput } from "../disk/output.js";
import { verifyCommand } from "../render/terminal.js";

export const bundlePath = (folder: string, address: string): string => join(folder, `${address}.bundle.json`);

/** Undefined if there is no such file, or it is damaged. */
export async function readSavedBundle(path: string): Promise<Bundle | undefined> {
  const bytes = await readToChange(path);
  return bytes && readShape(BundleShape, bytes).value;
}

/**
 * Gives the file's path. Nothing that the folder proves is lost: a bundle that proves more is left alone
 * (`already_exists`), its pinned files and cosignatures are carried over, and the bundle of another filing is kept beside it.
 */
export async function saveBundle(folder: string, address: string, text: string): Promise<string> {
  const path = bundlePath(folder, address);
  const [earlier, bundle] = [await readSavedBundle(path), valueOrThrow(readShape(BundleShape, text))];
  const isSameFiling = earlier?.note === bundle.note && earlier.log.index === bundle.log.index;
  if (earlier) {
    const lost =
      earlier.bitcoin && !bundle.bitcoin ? "names a block" : earlier.ots && !bundle.ots && "holds a proof";
    if (lost)
      throw new InputError(
        "already_exists",
        `${path} already ${lost} and the service's copy does not, so it was left alone.`,
      );
    // The record was filed with another log, or again with this one. The earlier bundle has the earlier date.
    if (!isSameFiling) {
      const filing = sha256Hex(`${earlier.log.index} ${earlier.note}`).slice(0, 8);
      await createFile(bundlePath(folder, `${address}.earlier-${filing}`), await readFile(path));
    }
  }
  const carried = earlier ? pinnedOnlyIn(earlier, bundle) : [];
  const pinned = carried.length > 0 && { pinned: { ...bundle.pinned, ...Object.fromEntries(carried) } };
  const witnessed =
    bundle.witnessed ?? (isSameFiling && earlier.log.key === bundle.log.key ? earlier.witnessed : undefined);
  // From the text itself, so that members unknown to this release are kept.
  await replaceFile(path, writeBundle({ ...JSON.parse(text.trim()), ...pinned, witnessed }));
  return path;
}

function pinnedOnlyIn(earlier: Bundle, later: Bundle): [sha256: string, base64: string][] {
  return Object.entries(earlier.pinned ?? {}).filter(
    ([sha256, encoded]) =>
      !later.pinned?.[sha256] &&
      identify(later.record).pins.some((pin) => pin.sha256 === sha256) &&
      sha256Hex(tryBase64(encoded) ?? "") === sha256,
  );
}

/** Whatever else has a name that is a hash is a damaged copy, and is repaired. */
const NAMED_BY_HASH: Output = { replaces: { what: "a copy of this file", recognises: () => true } };

function reachesBlock(proof: Uint8Array | undefined): boolean {
  try {
    return proof !== undefined && bitcoinClaimsOf(decodeProof(proof).timestamp).length > 0;
  } catch {
    return false;
  }
}

/** A proof that was completed from the calendars never gives way to a pending one. */
async function saveProof(path: string, proof: Uint8Array): Promise<void> {
  if (reachesBlock(proof) || !reachesBlock(await readToChange(path)))
    await writeOutput(path, proof, NAMED_BY_HASH);
}

export type SavedFiles = Awaited<ReturnType<typeof saveEvidence>>;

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
  await writeOutput(files.record, bundle.record, NAMED_BY_HASH);
  if (files.ots && bundle.ots) await saveProof(files.ots, fromBase64(bundle.ots));
  for (const [sha256, encoded] of Object.entries(pinned))
    await writeOutput(pinnedPath(sha256), fromBase64(encoded), NAMED_BY_HASH);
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
