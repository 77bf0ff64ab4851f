// The log and the public records as static files, at the paths where the service serves them.
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { writeBundle } from "../../core/bundle/format.js";
import { encodeTile, TILE_WIDTH, tilePath, tilesOf } from "../../core/log/tiles.js";
import { assembleProof } from "../../core/ots/codec.js";
import { replaceFile } from "../../disk/durable.js";
import { digestOf } from "../jobs/batch-proof.js";
import type { Sql } from "../store/database.js";
import { bundleOf, evidenceFor, proofOf } from "../store/evidence.js";
import { scanFilings } from "../store/scan.js";
import { historyOn } from "../store/store.js";

export interface ExportResult {
  log_size: number;
  batches: number;
  unanchored_batches: number;
  records: number;
  /** Public records left out because they are not in the log yet. */
  unsealed_records: number;
}

export async function exportStore(
  sql: Sql,
  folder: string,
  onProgress: (index: number, size: number) => void,
): Promise<ExportResult> {
  const history = historyOn(sql);
  const [logKey = "", checkpoint] = await Promise.all([history.log.key(), history.log.latestCheckpoint()]);
  const size = checkpoint?.size ?? 0;
  const result: ExportResult = {
    log_size: size,
    batches: 0,
    unanchored_batches: 0,
    records: 0,
    unsealed_records: 0,
  };
  const write = async (path: string, content: string | Uint8Array) => {
    await mkdir(dirname(join(folder, path)), { recursive: true });
    await writeFile(join(folder, path), content);
  };

  for (const tile of tilesOf(size)) {
    const hashes = await history.log.tile(tile);
    // C2SP tlog-tiles, "Partial Tiles": those of earlier checkpoints must be served until the full tile exists.
    for (let width = tile.width < TILE_WIDTH ? 1 : TILE_WIDTH; width <= tile.width; width++)
      await write(`log/${tilePath({ ...tile, width })}`, encodeTile(tile, hashes.slice(0, width)));
  }

  // These reveal no record, and let the holder of an unlisted one complete its proof.
  for await (const batch of history.batches.all()) {
    await write(`log/batch/${batch.size}.checkpoint`, batch.checkpoint);
    if (batch.proof)
      await write(`log/batch/${batch.size}.ots`, assembleProof(digestOf(batch), [], batch.proof));
    result.batches++;
    if (!batch.anchored) result.unanchored_batches++;
  }

  for await (const page of scanFilings(sql, "public")) {
    const written = page.map(async (filing) => {
      const evidence = await evidenceFor(history, filing);
      if (!evidence) return void result.unsealed_records++;
      const [name, proof] = [`${filing.kind}/${filing.address}`, proofOf(evidence)];
      await write(`${name}.json`, filing.record);
      await write(`${name}.bundle.json`, writeBundle(bundleOf(filing, evidence, logKey)));
      if (proof) await write(`${name}.json.ots`, proof);
      result.records++;
    });
    await Promise.all(written);
    onProgress(page.at(-1)?.index ?? size, size);
  }

  await write("log/key", `${logKey}\n`);
  // Last, so that an export cut short never promises tiles that it lacks.
  if (checkpoint) await replaceFile(join(folder, "log/checkpoint"), checkpoint.text);
  return result;
}

/** Every record that is held, private and unsealed ones too: what a successor log must be sent. */
export async function exportAllRecords(sql: Sql, folder: string): Promise<number> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  let count = 0;
  for await (const page of scanFilings(sql, "all")) {
    const held = page.filter(({ isErased }) => !isErased);
    await Promise.all(
      held.map(({ kind, address, record }) =>
        writeFile(join(folder, `${kind}-${address}.json`), record, { mode: 0o600 }),
      ),
    );
    count += held.length;
  }
  return count;
}
