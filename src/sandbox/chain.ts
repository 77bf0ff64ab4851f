// A simulated chain with real header bytes and trivial proof of work. It answers as Esplora and as Bitcoin Core.
import { randomBytes } from "node:crypto";
import { createServer } from "node:http";
import { fromHex, reversed, toHex } from "../core/base/encoding.js";
import { type BlockHeader, hasProofOfWork, parseHeader } from "../core/ots/block-header.js";
import { append, applyOperation, type Operation, prepend, SHA256 } from "../core/ots/operations.js";
import { pathOf, type Timestamp, timestampOf } from "../core/ots/timestamp.js";
import { type Handler, serveOnLoopback } from "./loopback.js";

export type ChainFault = "down" | "hang" | "rate_limit" | "behind" | "truncate" | "wrong_header";

const FIRST_HEIGHT = 101;
const REGTEST_BITS = 0x207fffff;

export class SimulatedChain {
  url = "";
  fault: ChainFault | undefined;
  readonly headers = new Map<number, BlockHeader>();
  close = async () => {};

  static async start(): Promise<SimulatedChain> {
    const chain = new SimulatedChain();
    const { port, close } = await serveOnLoopback(createServer(), chain.#handle);
    return Object.assign(chain, { url: `http://127.0.0.1:${port}`, close });
  }

  /** Mines one block with a transaction for each message, and returns each one's path to it. */
  mine(messages: Uint8Array[]): Timestamp[] {
    const transactions = [...messages, randomBytes(32)].map((message) => {
      const operations = [prepend(randomBytes(40)), append(randomBytes(4)), SHA256, SHA256];
      return { message, operations };
    });
    const height = FIRST_HEIGHT + this.headers.size;
    this.headers.set(height, mineHeader(this.headers.get(height - 1), joinIntoTree(transactions)));
    return transactions
      .slice(0, -1)
      .map(({ message, operations }) =>
        pathOf(message, operations, (root) => timestampOf(root, [{ kind: "bitcoin", height }], [])),
      );
  }

  readonly #handle: Handler = (request, response, body) => {
    if (this.fault === "hang") return;
    if (this.fault === "down") return void request.socket.destroy();
    if (this.fault === "rate_limit") return void response.writeHead(429).end();
    const isRpc = request.method === "POST";
    const subject = isRpc
      ? /"params":\["?(\w+)/.exec(body.toString())?.[1]
      : /^\/block(?:-height)?\/(\w+)/.exec(request.url ?? "")?.[1];
    const result = this.#lookUp(subject ?? "");
    if (result === undefined) return void response.writeHead(isRpc ? 500 : 404).end();
    response.end(isRpc ? JSON.stringify({ result, error: null, id: 1 }) : result);
  };

  /** A height gives a hash, and a hash a header. */
  #lookUp(subject: string): string | undefined {
    if (this.fault === "behind") return undefined;
    if (subject.length < 64) return this.headers.get(Number(subject))?.hash;
    if (this.fault === "wrong_header") return mineHeader(undefined, randomBytes(32)).hex;
    return [...this.headers.values()]
      .find(({ hash }) => hash === subject)
      ?.hex.slice(0, this.fault === "truncate" ? 100 : undefined);
  }
}

/** Extends each transaction's operations up Bitcoin's Merkle tree, and returns the root. */
function joinIntoTree(transactions: { message: Uint8Array; operations: Operation[] }[]): Uint8Array {
  const run = (message: Uint8Array, operations: Operation[]) =>
    operations.reduce((result, operation) => applyOperation(operation, result), message);
  const join = (part: typeof transactions): Uint8Array => {
    const [only, second] = part;
    if (only && !second) return run(only.message, only.operations);
    const [left, right] = [part.slice(0, part.length >> 1), part.slice(part.length >> 1)];
    const [leftHash, rightHash] = [join(left), join(right)];
    for (const { operations } of left) operations.push(append(rightHash), SHA256, SHA256);
    for (const { operations } of right) operations.push(prepend(leftHash), SHA256, SHA256);
    return run(leftHash, [append(rightHash), SHA256, SHA256]);
  };
  return join(transactions);
}

function mineHeader(previous: BlockHeader | undefined, merkleRoot: Uint8Array): BlockHeader {
  const bytes = Buffer.alloc(80);
  bytes.writeUInt32LE(0x2000_0000, 0);
  if (previous) bytes.set(reversed(fromHex(previous.hash)), 4);
  bytes.set(merkleRoot, 36);
  bytes.writeUInt32LE(Math.floor(Date.now() / 1000), 68);
  bytes.writeUInt32LE(REGTEST_BITS, 72);
  for (let nonce = 0; ; nonce++) {
    bytes.writeUInt32LE(nonce, 76);
    const header = parseHeader(toHex(bytes));
    if (hasProofOfWork(header, "regtest")) return header;
  }
}
