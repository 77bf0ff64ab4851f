// The log and the public records as static files, at the paths where the service serves them.

import { link, mkdir, rm, writeFile } from "node:fs/promises";
import { dirname, join, resolve, sep } from "node:path";
import { LRUCache } from "lru-cache";
import { fromBase64 } from "../../core/base/encoding.js";
import { InputError } from "../../core/base/errors.js";
import { parseCheckpoint } from "../../core/log/checkpoint.js";
import { encodeTile, TILE_WIDTH, tilePath, tilesOf } from "../../core/log/tiles.js";
import { assembleProof } from "../../core/ots/codec.js";
import { writeBundle } from "../../core/records/bundle.js";
import { KINDS } from "../../core/records/kinds.js";
import { readIfPresent, replaceFile } from "../../disk/durable.js";
import { conflictWith } from "../custody/last-checkpoint.js";
import { erasureList } from "../intake/catalogue.js";
import { digestOf } from "../store/batches.js";
import { bundleFor } from "../store/evidence.js";
import type { DatabaseSettings } from "../store/open.js";
import { countBatches, scanFilings } from "../store/scan.js";
import { type Tables, tablesOn } from "../store/store.js";
import { type OnProgress, withSnapshot } from "./access.js";

/** With `privateFolder`, every record is also written there. */
export async function exportLog(
  settings: DatabaseSettings,
  folder: string,
  privateFolder?: string,
  onProgress: OnProgress = () => {},
) {
  if (privateFolder && (resolve(privateFolder) + sep).startsWith(resolve(folder) + sep))
    throw new InputError(
      "bad_option",
      `--all-records includes private records, so it must lie outside ${folder}, which is for publishing.`,
    );
  const write = async (tables: Tables) => ({
    ...(await exportPublic(tables, folder, onProgress)),
    all_records: privateFolder ? await exportAllRecords(tables, privateFolder) : null,
  });
  return withSnapshot(settings, (sql) => write(tablesOn(sql)), { appliesJournal: true, accepts: "halted" });
}

/** An export replaces only an earlier one that it extends. Any other is evidence, or somebody else's files. */
async function requireReplaceable(folder: string, { keys, log }: Tables): Promise<void> {
  const [key, checkpoint] = await Promise.all(
    ["key", "checkpoint"].map((name) => readIfPresent(join(folder, "log", name))),
  );
  const why =
    (key ?? checkpoint) && !(await keys.all()).some(({ text }) => `${text}\n` === String(key))
      ? "It does not have a key of this log in log/key."
      : checkpoint && (await conflictWith(parseCheckpoint(String(checkpoint)), log));
  if (why)
    throw new InputError(
      "already_exists",
      `${folder} holds an export that this one cannot replace, so it was left alone. ${why} Name another folder.`,
    );
}

async function exportPublic(tables: Tables, folder: string, onProgress: OnProgress) {
  await requireReplaceable(folder, tables);
  const { sealed: size } = await tables.log.progress();
  const counts = { records: 0, pinned_files: 0, unsealed_records: 0 };
  const write = async (path: string, content: string | Uint8Array) => {
    await mkdir(dirname(join(folder, path)), { recursive: true });
    // A file server may be serving the folder, and must never give out half a checkpoint.
    await (path === "log/checkpoint" ? replaceFile : writeFile)(join(folder, path), content);
  };
  const writePins = pinWriter(tables);

  await removeErased(tables, folder, (kind, address) =>
    ["", ".json", ".bundle.json"].map((ending) => `${kind}/${address}${ending}`),
  );
  for await (const page of scanFilings(tables.sql, "public")) {
    const written = page.map(async (filing) => {
      const bundle = await bundleFor(tables, filing);
      if (!bundle) return void counts.unsealed_records++;
      const name = `${filing.kind}/${filing.address}`;
      await write(`${name}.json`, filing.record);
      await write(`${name}.bundle.json`, writeBundle(bundle));
      if (bundle.ots) await write(`${name}.json.ots`, fromBase64(bundle.ots));
      await writePins(filing, join(folder, name, "pinned"));
      counts.records++;
      counts.pinned_files += filing.pins.length;
    });
    await Promise.all(written);
    onProgress(page.at(-1)?.index ?? size, size);
  }

  const tombstones = await tables.erasures.list({ limit: Number.MAX_SAFE_INTEGER });
  await write("log/erasures", JSON.stringify(erasureList(tombstones)));
  await writeLog(tables, write);
  return { log_size: size, ...(await countBatches(tables.sql)), ...counts };
}

/** Every record that is held, private and unsealed ones too, with its files. */
async function exportAllRecords(tables: Tables, folder: string): Promise<number> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const writePins = pinWriter(tables, 0o600);
  await removeErased(tables, folder, (kind, address) => [
    `${kind}-${address}.json`,
    `${kind}-${address}.pinned`,
  ]);
  let count = 0;
  for await (const page of scanFilings(tables.sql, "all")) {
    const held = page.filter(({ isErased }) => !isErased);
    const written = held.map(async (filing) => {
      const name = join(folder, `${filing.kind}-${filing.address}`);
      await writeFile(`${name}.json`, filing.record, { mode: 0o600 });
      await writePins(filing, `${name}.pinned`);
    });
    await Promise.all(written);
    count += held.length;
  }
  return count;
}

/** The folder may hold an earlier export, from before an erasure. */
async function removeErased(
  tables: Tables,
  folder: string,
  pathsOf: (kind: string, address: string) => string[],
) {
  for (const { address } of await tables.erasures.all())
    for (const path of KINDS.flatMap((kind) => pathsOf(kind, address)))
      await rm(join(folder, path), { recursive: true, force: true });
}

/** A million records may pin one file, so each later copy is a hard link to the first. */
function pinWriter({ pins }: Tables, mode?: number) {
  const firstCopies = new LRUCache<string, string>({ max: 10_000 });
  return async (filing: { address: string; pins: string[] }, folder: string) => {
    for (const sha256 of filing.pins) {
      const [path, first] = [join(folder, sha256), firstCopies.get(sha256)];
      await mkdir(folder, { recursive: true });
      await rm(path, { force: true });
      // A file system allows a file only so many links, and some allow none.
      const isLinked =
        first &&
        (await link(first, path).then(
          () => true,
          () => false,
        ));
      if (isLinked) continue;
      for (const { content } of await pins.filesOf(filing.address, sha256))
        await writeFile(path, content, { mode });
      firstCopies.set(sha256, path);
    }
  };
}

/** `log/checkpoint` comes last, so that an export cut short never promises tiles that it lacks. */
export async function writeLog(
  { log, batches, keys, cosignatures }: Tables,
  write: (path: string, content: string | Uint8Array) => Promise<void>,
): Promise<void> {
  const [witnessed, newest] = [await cosignatures.newestWithQuorum(), await cosignatures.newest()];
  const sizeOf = (checkpoint: string | undefined) => (checkpoint ? parseCheckpoint(checkpoint).size : 0);
  // Any earlier checkpoint can be proved from the newest one's tiles, so only the two that are served get partial tiles.
  const partialTiles = [...tilesOf(sizeOf(witnessed))].filter(({ width }) => width < TILE_WIDTH);
  for (const tiles of [partialTiles, tilesOf(sizeOf(newest))])
    for (const tile of tiles) await write(`log/${tilePath(tile)}`, encodeTile(tile, await log.tile(tile)));

  // These reveal no record, and let the holder of an unlisted one complete its proof.
  for await (const batch of batches.all()) {
    await write(`log/batch/${batch.size}.checkpoint`, batch.checkpoint);
    if (batch.proof)
      await write(`log/batch/${batch.size}.ots`, assembleProof(digestOf(batch), [], batch.proof));
  }

  await write("log/keys", `${JSON.stringify(await keys.document(), null, 2)}\n`);
  await write("log/key", `${(await keys.current()).text}\n`);
  if (witnessed) await write("log/witnessed", witnessed);
  if (newest) await write("log/checkpoint", newest);
}
