// A simulated chain with real header bytes and trivial proof of work. It answers as Esplora and as Bitcoin Core.
import { randomBytes, randomInt } from "node:crypto";
import { createServer } from "node:http";
import * as v from "valibot";
import { fromHex, reversed, sameBytes, toHex } from "../core/base/encoding.js";
import { readShape } from "../core/base/shape.js";
import { type BlockHeader, hasProofOfWork, parseHeader } from "../core/ots/block-header.js";
import { append, applyOperation, type Operation, prepend, SHA256 } from "../core/ots/operations.js";
import { bitcoinClaimsOf, pathOf, type Timestamp, timestampOf } from "../core/ots/timestamp.js";
import { basicAuthorization } from "../net/urls.js";
import { type Handler, serveOnLoopback } from "./loopback.js";

type ChainFault = "down" | "hang" | "rate_limit" | "behind" | "truncate" | "wrong_header";

const FIRST_HEIGHT = 101;
const REGTEST_BITS = 0x207fffff;

const RpcCall = v.partial(v.object({ method: v.string(), params: v.array(v.unknown()), id: v.unknown() }));
/** The calls that the node knows, each with its error for a block that it lacks. */
const RPC_ERRORS = new Map([
  ["getblockhash", { code: -8, message: "Block height out of range" }],
  ["getblockheader", { code: -5, message: "Block not found" }],
]);

export class SimulatedChain {
  url = "";
  fault: ChainFault | undefined;
  /** If set, the node wants this `user:password`. */
  rpcLogin: string | undefined;
  requests = 0;
  readonly headers = new Map<number, BlockHeader>();
  close = async () => {};

  static async start(): Promise<SimulatedChain> {
    const chain = new SimulatedChain();
    return Object.assign(chain, await serveOnLoopback(createServer(), chain.#handle));
  }

  /** The height of the newest block. */
  get tip(): number {
    return FIRST_HEIGHT + this.headers.size - 1;
  }

  /** Mines one block with a transaction for each message, and returns each one's path to it. */
  mine(messages: Uint8Array[]): Timestamp[] {
    const transactions = [...messages, randomBytes(32)].map((message) => {
      const operations = [prepend(randomBytes(40)), append(randomBytes(4)), SHA256, SHA256];
      return { message, operations };
    });
    const height = this.tip + 1;
    this.headers.set(height, mineHeader(this.headers.get(height - 1), joinIntoTree(transactions)));
    return transactions
      .slice(0, -1)
      .map(({ message, operations }) =>
        pathOf(message, operations, (root) => timestampOf(root, [{ kind: "bitcoin", height }], [])),
      );
  }

  /**
   * A reorganisation: another block takes this height, with other transactions unless `keepTransactions`.
   * The blocks above it keep theirs, and get new hashes.
   */
  replaceBlock(height: number, { keepTransactions = false } = {}): void {
    for (const [at, old] of this.headers) {
      if (at < height) continue;
      const merkleRoot = at === height && !keepTransactions ? randomBytes(32) : old.merkleRoot;
      this.headers.set(at, mineHeader(this.headers.get(at - 1), merkleRoot));
    }
  }

  /** Whether a path reaches one of the blocks as they are now. */
  attests(path: Timestamp): boolean {
    return bitcoinClaimsOf(path).some(({ height, message }) => {
      const header = this.headers.get(height);
      return header && sameBytes(header.merkleRoot, message);
    });
  }

  readonly #handle: Handler = (request, response, body) => {
    this.requests++;
    if (this.fault === "hang") return;
    if (this.fault === "down") return void request.socket.destroy();
    if (this.fault === "rate_limit") return void response.writeHead(429).end();
    if (request.method === "POST") return this.#answerAsNode(request, response, body);
    if (request.url === "/blocks/tip/height") return void response.end(String(this.tip));
    const result = this.#lookUp(/^\/block(?:-height)?\/(\w+)/.exec(request.url ?? "")?.[1] ?? "");
    response.writeHead(result ? 200 : 404, { "content-type": "text/plain" }).end(result ?? "Block not found");
  };

  readonly #answerAsNode: Handler = ({ headers }, response, body) => {
    if (this.rpcLogin && headers.authorization !== basicAuthorization(this.rpcLogin))
      return void response.writeHead(401, { "www-authenticate": 'Basic realm="jsonrpc"' }).end();
    const { method = "", params = [], id = null } = readShape(RpcCall, body).value ?? {};
    const notFound = RPC_ERRORS.get(method);
    const result =
      method === "getblockcount" ? this.tip : ((notFound && this.#lookUp(String(params[0]))) ?? null);
    const error = result ? null : (notFound ?? { code: -32601, message: "Method not found" });
    response.writeHead(result ? 200 : notFound ? 500 : 404, { "content-type": "application/json" });
    response.end(`${JSON.stringify({ result, error, id })}\n`);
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
  // From a random nonce, so that a block mined again gets another hash.
  for (let nonce = randomInt(2 ** 31); ; nonce++) {
    bytes.writeUInt32LE(nonce, 76);
    const header = parseHeader(toHex(bytes));
    if (hasProofOfWork(header, "regtest")) return header;
  }
}
