// The log and the public records as static files, at the paths where the service serves them.
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { InputError } from "../../core/base/errors.js";
import { writeBundle } from "../../core/bundle/format.js";
import { encodeTile, tilePath, tilesOf } from "../../core/log/tiles.js";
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
  const [logKey, checkpoint] = await Promise.all([history.log.key(), history.log.latestCheckpoint()]);
  if (!logKey || !checkpoint)
    throw new InputError("not_ready", "The log is empty: there is nothing to export.");
  const result: ExportResult = {
    log_size: checkpoint.size,
    batches: 0,
    unanchored_batches: 0,
    records: 0,
    unsealed_records: 0,
  };
  const write = async (path: string, content: string | Uint8Array) => {
    await mkdir(dirname(join(folder, path)), { recursive: true });
    await writeFile(join(folder, path), content);
  };

  for (const tile of tilesOf(checkpoint.size))
    await write(`log/${tilePath(tile)}`, encodeTile(tile, await history.log.tile(tile)));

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
    onProgress(page.at(-1)?.index ?? checkpoint.size, checkpoint.size);
  }

  await write("log/key", `${logKey}\n`);
  // Last, so that an export cut short never promises tiles that it lacks.
  await replaceFile(join(folder, "log/checkpoint"), checkpoint.text);
  return result;
}

/** Every filed record, private and unsealed ones too: what a successor log must be sent. */
export async function exportAllRecords(sql: Sql, folder: string): Promise<number> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  let count = 0;
  for await (const page of scanFilings(sql, "all")) {
    await Promise.all(
      page.map(({ kind, address, record }) =>
        writeFile(join(folder, `${kind}-${address}.json`), record, { mode: 0o600 }),
      ),
    );
    count += page.length;
  }
  return count;
}
