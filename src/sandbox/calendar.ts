// An OpenTimestamps calendar for the simulated chain. It answers as `otsd` does, and can be told to misbehave.
import { randomBytes } from "node:crypto";
import { createServer, type ServerResponse } from "node:http";
import { concatBytes, toHex } from "../core/base/encoding.js";
import { encodeTimestamp } from "../core/ots/codec.js";
import { append, type Operation, prepend, SHA256 } from "../core/ots/operations.js";
import { bitcoinClaimsOf, pathOf, type Timestamp, timestampOf } from "../core/ots/timestamp.js";
import type { SimulatedChain } from "./chain.js";
import { type Handler, serveOnLoopback } from "./loopback.js";

type CalendarFault = "hang" | "fail" | "truncate" | "trail" | "flood" | "deep" | "lie" | "foreign_uri";

const MAX_DIGEST_BYTES = 64;

export class SandboxCalendar {
  url = "";
  fault: CalendarFault | undefined;
  /** Where `foreign_uri` points. */
  foreignUri = "http://127.0.0.1:1";
  readonly requests = { digest: 0, timestamp: 0 };
  close = async () => {};
  /** Both are keyed by the commitment, in hex. */
  readonly #unconfirmed = new Map<string, { commitment: Uint8Array; progress: string }>();
  readonly #confirmed = new Map<string, Timestamp>();

  static async start(): Promise<SandboxCalendar> {
    const calendar = new SandboxCalendar();
    return Object.assign(calendar, await serveOnLoopback(createServer(), calendar.#handle));
  }

  /** The stage before `confirmOn`: the transaction is in a block that is not yet deep enough. */
  awaitConfirmations(): void {
    const progress = `Timestamped by transaction ${toHex(randomBytes(32))}; waiting for 6 confirmations`;
    for (const waiting of this.#unconfirmed.values()) waiting.progress = progress;
  }

  /** Puts all that was submitted so far into one block. */
  confirmOn(chain: SimulatedChain): void {
    this.#mine(
      chain,
      [...this.#unconfirmed.values()].map(({ commitment }) => commitment),
    );
    this.#unconfirmed.clear();
  }

  /** Puts whatever was in a block that has been replaced into a new one. Until then, the old path is served. */
  confirmAgainOn(chain: SimulatedChain): void {
    const orphans = [...this.#confirmed.values()].filter((path) => !chain.attests(path));
    this.#mine(
      chain,
      orphans.map(({ message }) => message),
    );
  }

  /** Loses every commitment, as a calendar does with its disk. */
  forget(): void {
    this.#unconfirmed.clear();
    this.#confirmed.clear();
  }

  #mine(chain: SimulatedChain, commitments: Uint8Array[]): void {
    if (commitments.length === 0) return;
    for (const path of chain.mine(commitments)) this.#confirmed.set(toHex(path.message), path);
  }

  readonly #handle: Handler = ({ method, url = "", headers }, response, body) => {
    const isDigest = method === "POST" && url === "/digest";
    this.requests[isDigest ? "digest" : "timestamp"]++;
    if (this.fault === "hang") return;
    if (this.fault === "fail") return void response.writeHead(500).end();
    if (!isDigest) return this.#answerUpgrade(url.replace("/timestamp/", ""), response);
    if (!headers["content-length"] || body.length > MAX_DIGEST_BYTES)
      return void response.writeHead(400).end();
    this.#send(this.#promise(body), response);
  };

  #send(timestamp: Timestamp, response: ServerResponse): void {
    const bytes = encodeTimestamp(timestamp);
    const padding = new Uint8Array(this.fault === "trail" ? 1 : this.fault === "flood" ? 1_000_000 : 0);
    response.setHeader("content-type", "application/octet-stream");
    response.end(this.fault === "truncate" ? bytes.subarray(0, -3) : concatBytes(bytes, padding));
  }

  /** A real commitment is the time, the hash of the digest and a nonce, and a tag. */
  #promise(digest: Uint8Array): Timestamp {
    const hashes: Operation[] = Array(this.fault === "deep" ? 248 : 1).fill(SHA256);
    const time = Buffer.alloc(4);
    time.writeUInt32BE(Math.floor(Date.now() / 1000));
    const operations = [append(randomBytes(16)), ...hashes, prepend(time), append(randomBytes(8))];
    return pathOf(digest, operations, (commitment) => {
      const progress = "Pending confirmation in Bitcoin blockchain";
      this.#unconfirmed.set(toHex(commitment), { commitment, progress });
      const uri = this.fault === "foreign_uri" ? this.foreignUri : this.url;
      return timestampOf(commitment, [{ kind: "pending", uri }], []);
    });
  }

  #answerUpgrade(commitment: string, response: ServerResponse): void {
    const path = this.#confirmed.get(commitment);
    if (path) {
      response.setHeader("cache-control", "public, max-age=31536000");
      this.#send(this.fault === "lie" ? falsified(path) : path, response);
    } else {
      response.writeHead(404, { "content-type": "text/plain", "cache-control": "public, max-age=60" });
      response.end(this.#unconfirmed.get(commitment)?.progress ?? "Not found");
    }
  }
}

/** Claims the same block for a message that is not its Merkle root. */
function falsified(path: Timestamp): Timestamp {
  const claims = bitcoinClaimsOf(path).map(({ kind, height }) => ({ kind, height }));
  return pathOf(path.message, [SHA256], (notTheRoot) => timestampOf(notTheRoot, claims, []));
}
