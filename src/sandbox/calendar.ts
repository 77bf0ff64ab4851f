// An OpenTimestamps calendar for the simulated chain, which can be told to misbehave.
import { randomBytes } from "node:crypto";
import { createServer } from "node:http";
import { concatBytes, toHex } from "../core/base/encoding.js";
import { encodeTimestamp } from "../core/ots/codec.js";
import { append, type Operation, SHA256 } from "../core/ots/operations.js";
import { bitcoinClaimsOf, pathOf, type Timestamp, timestampOf } from "../core/ots/timestamp.js";
import type { SimulatedChain } from "./chain.js";
import { type Handler, serveOnLoopback } from "./loopback.js";

export type CalendarFault = "hang" | "fail" | "truncate" | "trail" | "flood" | "deep" | "lie" | "foreign_uri";

export class SandboxCalendar {
  url = "";
  fault: CalendarFault | undefined;
  /** Where `foreign_uri` points. */
  foreignUri = "http://127.0.0.1:1";
  readonly requests = { digest: 0, timestamp: 0 };
  close = async () => {};
  #unconfirmed: Uint8Array[] = [];
  readonly #confirmed = new Map<string, Timestamp>();

  static async start(): Promise<SandboxCalendar> {
    const calendar = new SandboxCalendar();
    const { port, close } = await serveOnLoopback(createServer(), calendar.#handle);
    return Object.assign(calendar, { url: `http://127.0.0.1:${port}`, close });
  }

  /** Puts all that was submitted so far into one block. */
  confirmOn(chain: SimulatedChain): void {
    if (this.#unconfirmed.length === 0) return;
    for (const path of chain.mine(this.#unconfirmed.splice(0)))
      this.#confirmed.set(toHex(path.message), path);
  }

  readonly #handle: Handler = ({ method, url = "", headers }, response, body) => {
    const isDigest = method === "POST" && url === "/digest";
    this.requests[isDigest ? "digest" : "timestamp"]++;
    if (this.fault === "hang") return;
    if (this.fault === "fail") return void response.writeHead(500).end();
    if (isDigest && !headers["content-length"]) return void response.writeHead(411).end();
    const reply = isDigest ? this.#promise(body) : this.#upgrade(url.replace("/timestamp/", ""));
    if (!reply) return void response.writeHead(404).end("Pending confirmation");
    const bytes = encodeTimestamp(reply);
    const padding = new Uint8Array(this.fault === "trail" ? 1 : this.fault === "flood" ? 1_000_000 : 0);
    response.end(this.fault === "truncate" ? bytes.subarray(0, -3) : concatBytes(bytes, padding));
  };

  #promise(digest: Uint8Array): Timestamp {
    const hashes: Operation[] = Array(this.fault === "deep" ? 250 : 1).fill(SHA256);
    return pathOf(digest, [append(randomBytes(16)), ...hashes], (commitment) => {
      this.#unconfirmed.push(commitment);
      return timestampOf(
        commitment,
        [{ kind: "pending", uri: this.fault === "foreign_uri" ? this.foreignUri : this.url }],
        [],
      );
    });
  }

  #upgrade(commitment: string): Timestamp | undefined {
    const path = this.#confirmed.get(commitment);
    const [claim] = path ? bitcoinClaimsOf(path) : [];
    if (this.fault !== "lie" || !path || !claim) return path;
    return pathOf(path.message, [SHA256], (notTheRoot) =>
      timestampOf(notTheRoot, [{ kind: "bitcoin", height: claim.height }], []),
    );
  }
}
