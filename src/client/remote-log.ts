import {
  type Checkpoint,
  isSignedBy,
  type LogKey,
  MAX_CHECKPOINT_BYTES,
  parseCheckpoint,
  parseLogKey,
} from "../core/log/checkpoint.js";
import { decodeTile, LogFault, TILE_WIDTH, type Tile, type TileReader, tilePath } from "../core/log/tiles.js";
import { bodyOf, download, withoutTrailingSlash } from "../net/download.js";

/** A log over HTTP: a running service, or its export on any file server. */
export class RemoteLog {
  readonly #url: string;

  /** The service's URL, with or without `/log`. */
  constructor(url: string) {
    this.#url = `${withoutTrailingSlash(url).replace(/(?<!\/)\/log$/, "")}/log`;
  }

  /** The server's own claim. */
  async key(): Promise<LogKey> {
    return parseLogKey((await this.#text("key")).trim());
  }

  async checkpoint(key: LogKey): Promise<Checkpoint> {
    const checkpoint = parseCheckpoint(await this.#text("checkpoint"));
    if (!(await isSignedBy(checkpoint, key)))
      throw new LogFault(`The checkpoint is not signed by ${key.text}.`);
    return checkpoint;
  }

  readonly tile: TileReader = async (tile) => {
    const reply = await this.#get(tilePath(tile));
    // A log may drop a partial tile once the full one exists.
    if (reply.status === 404 && tile.width < TILE_WIDTH) {
      const full: Tile = { ...tile, width: TILE_WIDTH };
      const whole = await this.#get(tilePath(full));
      if (whole.status === 200) return decodeTile(full, whole.body).slice(0, tile.width);
    }
    return decodeTile(tile, bodyOf(reply, `${this.#url}/${tilePath(tile)}`));
  };

  #get(path: string) {
    return download(`${this.#url}/${path}`, {
      limit: MAX_CHECKPOINT_BYTES,
      seconds: 30,
      redirects: { atMost: 10 },
    });
  }

  async #text(path: string): Promise<string> {
    return Buffer.from(bodyOf(await this.#get(path), `${this.#url}/${path}`)).toString();
  }
}
