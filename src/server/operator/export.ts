// The log and the public records as static files, at the paths where the service serves them.
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { writeBundle } from "../../core/bundle/format.js";
import { replaceFile } from "../../disk/durable.js";
import type { Sql } from "../store/database.js";
import { bundleFor, proofFor } from "../store/evidence.js";
import { countBatches, scanFilings } from "../store/scan.js";
import { historyOn } from "../store/store.js";
import { logFiles } from "./export-log.js";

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
  const { sealed: size } = await history.log.progress();
  const result: ExportResult = {
    log_size: size,
    ...(await countBatches(sql)),
    records: 0,
    unsealed_records: 0,
  };
  const write = async (path: string, content: string | Uint8Array) => {
    await mkdir(dirname(join(folder, path)), { recursive: true });
    // A file server may be serving the folder, and must never give out half a checkpoint.
    await (path === "log/checkpoint" ? replaceFile : writeFile)(join(folder, path), content);
  };

  for await (const page of scanFilings(sql, "public")) {
    const written = page.map(async (filing) => {
      const [bundle, proof] = await Promise.all([bundleFor(history, filing), proofFor(history, filing)]);
      if (!bundle) return void result.unsealed_records++;
      const name = `${filing.kind}/${filing.address}`;
      await write(`${name}.json`, filing.record);
      await write(`${name}.bundle.json`, writeBundle(bundle));
      if (proof) await write(`${name}.json.ots`, proof);
      result.records++;
    });
    await Promise.all(written);
    onProgress(page.at(-1)?.index ?? size, size);
  }

  for await (const { path, content } of logFiles(history)) await write(path, content);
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
