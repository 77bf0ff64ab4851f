// The files of an export that lie under log/.
import { encodeTile, TILE_WIDTH, tilePath, tilesOf } from "../../core/log/tiles.js";
import { assembleProof } from "../../core/ots/codec.js";
import { digestOf } from "../jobs/batch-proof.js";
import type { LogHistory } from "../store/log-store.js";

export interface LogFile {
  path: string;
  content: string | Uint8Array;
}

/** `log/checkpoint` comes last, so that an export cut short never promises tiles that it lacks. */
export async function* logFiles(history: LogHistory): AsyncGenerator<LogFile> {
  const { log, batches, keys, cosignatures } = history;
  for (const tile of tilesOf((await log.progress()).sealed)) {
    const hashes = await log.tile(tile);
    // Until a tile is full, tlog-tiles requires it at the width of every earlier checkpoint too.
    for (let width = tile.width === TILE_WIDTH ? TILE_WIDTH : 1; width <= tile.width; width++) {
      const part = { ...tile, width };
      yield { path: `log/${tilePath(part)}`, content: encodeTile(part, hashes.slice(0, width)) };
    }
  }

  // These reveal no record, and let the holder of an unlisted one complete its proof.
  for await (const batch of batches.all()) {
    yield { path: `log/batch/${batch.size}.checkpoint`, content: batch.checkpoint };
    if (batch.proof)
      yield { path: `log/batch/${batch.size}.ots`, content: assembleProof(digestOf(batch), [], batch.proof) };
  }

  yield { path: "log/keys", content: `${JSON.stringify(await keys.document(), null, 2)}\n` };
  yield { path: "log/key", content: `${(await keys.current()).text}\n` };
  const [witnessed, newest] = [await cosignatures.newestWithQuorum(), await cosignatures.newest()];
  if (witnessed) yield { path: "log/witnessed", content: witnessed };
  if (newest) yield { path: "log/checkpoint", content: newest };
}
