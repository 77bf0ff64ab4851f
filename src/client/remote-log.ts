// A log over HTTP: a running service, or its export on any file server.
// Anything on the way can answer in the log's place. So only a checkpoint that the log signed, or a tile that
// contradicts one, is a LogFault. Every other bad answer is Unreachable, and says nothing about the log.

import { isUtf8 } from "node:buffer";
import { type KeyList, KeyListShape } from "../core/api/documents.js";
import { counted, messageOf, printable, thousands } from "../core/base/display.js";
import { randomHex, sameBytes } from "../core/base/encoding.js";
import { readShape, valueOrThrow } from "../core/base/shape.js";
import { provenRootAt } from "../core/log/audit.js";
import {
  type Checkpoint,
  isSignedBy,
  type LogKey,
  MAX_CHECKPOINT_BYTES,
  namesKey,
  parseCheckpoint,
  parseLogKey,
} from "../core/log/checkpoint.js";
import { decodeTile, LogFault, TILE_WIDTH, type Tile, type TileReader, tilePath } from "../core/log/tiles.js";
import type { TreeHead } from "../core/log/tree.js";
import { type Download, download, looksLikeWebPage } from "../net/request.js";
import { Unreachable } from "../net/unreachable.js";
import { type Endpoint, requireEndpoint, withoutTrailingSlash } from "../net/urls.js";

export interface SignedCheckpoint extends Checkpoint {
  /** Which of the caller's keys signed it. */
  key: LogKey;
}

/** The checkpoint has no line by any of the caller's keys. The log may have replaced its key, or be another log. */
export class UnknownSigner extends Unreachable {
  constructor(readonly origin: string) {
    super(`The checkpoint of ${printable(origin)} is not signed by any key that you trust`, {
      code: "unknown_signer",
    });
  }
}

/** Object stores answer 403 for a missing file to a reader who may not list them. */
const MISSING = [403, 404];

export class RemoteLog {
  readonly #url: string;
  readonly #authorization: Endpoint["authorization"];

  /** Takes the service's URL, with or without `/log` or `/log/checkpoint`. */
  constructor(
    url: string,
    private readonly signal?: AbortSignal,
  ) {
    const endpoint = requireEndpoint(url);
    const { origin, pathname } = endpoint.url;
    this.#url = `${origin}${withoutTrailingSlash(pathname).replace(/\/log(\/checkpoint)?$/, "")}/log`;
    this.#authorization = endpoint.authorization;
  }

  /** The server's own claim. */
  async key(): Promise<LogKey> {
    return this.#read("key", await this.#get("key"), "a log key", (text) => parseLogKey(text.trim()));
  }

  /** Also the server's own claim. */
  async keyList(): Promise<KeyList> {
    return this.#read("keys", await this.#get("keys"), "a list of keys", (text) =>
      valueOrThrow(readShape(KeyListShape, text)),
    );
  }

  /** The newest checkpoint, which one of `keys` must have signed. */
  async checkpoint(...keys: LogKey[]): Promise<SignedCheckpoint> {
    return this.#signed("checkpoint", await this.#get("checkpoint"), keys);
  }

  /** The newest checkpoint that meets the operator's quorum of witnesses, if one of `keys` signed it. */
  async witnessed(keys: LogKey[]): Promise<SignedCheckpoint | undefined> {
    const reply = await this.#get("witnessed");
    if (MISSING.includes(reply.status)) return undefined;
    // After a change of key, it is by the old one until the witnesses have enrolled the new.
    return this.#signed("witnessed", reply, keys).catch((error) => {
      if (error instanceof UnknownSigner) return undefined;
      throw error;
    });
  }

  /** The newest checkpoint, or a LogFault if it is smaller than one that the log signed before. */
  async checkpointSince(earlier: TreeHead | undefined, keys: LogKey[]): Promise<SignedCheckpoint> {
    const first = await this.checkpoint(...keys);
    if (!earlier || first.size >= earlier.size) return first;
    // Many caches ignore Cache-Control in a request, but none holds a URL that was never asked for.
    const fresh = await this.#get(`checkpoint?fresh=${randomHex(8)}`);
    const head =
      fresh.status === 200 ? await this.#signed("checkpoint", fresh, keys) : await this.checkpoint(...keys);
    if (head.size >= earlier.size) return head;
    throw new LogFault(
      `The log shrank from ${counted(earlier.size, "entry", "entries")} to ${thousands(head.size)}. ${await this.#explainShrinking(earlier, head)}`,
    );
  }

  readonly tile: TileReader = async (tile) => {
    const reply = await this.#get(tilePath(tile));
    const hashes = hashesIn(tile, reply);
    if (hashes) return hashes;
    // A log may drop a partial tile once the full one exists (tlog-tiles, "Partial Tiles").
    const full: Tile = { ...tile, width: TILE_WIDTH };
    const fromFull = tile.width < TILE_WIDTH && hashesIn(full, await this.#get(tilePath(full)));
    if (fromFull) return fromFull.slice(0, tile.width);
    throw this.#unusable(tilePath(tile), reply, `a tile of ${counted(tile.width, "hash", "hashes")}`);
  };

  async #explainShrinking(earlier: TreeHead, head: TreeHead): Promise<string> {
    const root = await provenRootAt(head.size, earlier, this.tile).catch((error) => {
      if (!(error instanceof Unreachable)) throw error;
    });
    if (!root)
      return "It no longer serves the tiles of the larger tree, so whether the smaller one is a prefix of it could not be checked.";
    return sameBytes(root, head.root)
      ? "The smaller tree is a prefix of the larger one, so the cause may be a cache that serves an old checkpoint. If this lasts, the log has lost entries."
      : "The smaller tree is not a prefix of the larger one: the log has signed two histories.";
  }

  async #signed(path: string, reply: Download, keys: LogKey[]): Promise<SignedCheckpoint> {
    const checkpoint = this.#read(path, reply, "a checkpoint", parseCheckpoint);
    const named = keys.filter((key) => namesKey(checkpoint, key));
    for (const key of named) if (await isSignedBy(checkpoint, key)) return { ...checkpoint, key };
    if (!named[0]) throw new UnknownSigner(checkpoint.origin);
    throw new Unreachable(
      `${this.#url}/${path} is not signed by ${named[0].text}: its signature does not verify, so it was damaged or forged`,
    );
  }

  #read<T>(path: string, reply: Download, expected: string, parse: (text: string) => T): T {
    if (reply.status !== 200) throw this.#unusable(path, reply, expected);
    try {
      return parse(Buffer.from(reply.body).toString());
    } catch (error) {
      throw this.#unusable(path, reply, expected, ` (${messageOf(error).replace(/\.$/, "")})`);
    }
  }

  #unusable(path: string, { status, body }: Download, expected: string, detail = ""): Unreachable {
    const sent = (what: string) => `sent ${what} in place of ${expected}`;
    const what =
      status !== 200
        ? `answered ${status}`
        : body.length === 0
          ? sent("an empty body")
          : looksLikeWebPage(body)
            ? sent("a web page")
            : sent(counted(body.length, "byte")) + detail;
    return new Unreachable(`${this.#url}/${path} ${what}`);
  }

  #get(path: string): Promise<Download> {
    const authorization = this.#authorization;
    return download(`${this.#url}/${path}`, {
      limit: MAX_CHECKPOINT_BYTES,
      seconds: 30,
      redirects: { atMost: 10 },
      // A tile never changes, so any cached copy will do.
      headers: {
        ...(!path.startsWith("tile/") && { "cache-control": "no-cache" }),
        ...(authorization && { authorization }),
      },
      signal: this.signal,
    });
  }
}

/** An error page may happen to have a tile's length, but 32 bytes of hash are all but never readable text. */
function hashesIn(tile: Tile, { status, body }: Download): Uint8Array[] | undefined {
  const isText = isUtf8(body) && !/[^\t\n\r\P{Cc}]/u.test(Buffer.from(body).toString());
  return status === 200 && !isText ? decodeTile(tile, body) : undefined;
}
