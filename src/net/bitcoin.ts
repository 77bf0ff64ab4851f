import * as v from "valibot";
import { HEX_32_BYTES } from "../core/base/encoding.js";
import { readShape } from "../core/base/shape.js";
import {
  HEADER_HEX,
  type HeaderSource,
  hasProofOfWork,
  type Network,
  parseHeader,
} from "../core/ots/block-header.js";
import { bodyOf, download, Unreachable } from "./download.js";

export type BitcoinSource = { network: Network } & ({ esploraUrl: string } | { rpcUrl: string });

interface Chain {
  hashAt(height: number): Promise<string>;
  headerOf(hash: string): Promise<string>;
}

const SOURCE = "The Bitcoin source";
const LIMIT = 16 * 1024;

function esplora(url: string): Chain {
  const get = async (path: string) =>
    Buffer.from(bodyOf(await download(url + path, { limit: LIMIT }), SOURCE))
      .toString()
      .trim();
  return {
    hashAt: (height) => get(`/block-height/${height}`),
    headerOf: (hash) => get(`/block/${hash}/header`),
  };
}

const RpcReply = v.object({ result: v.string() });

function bitcoinCore(rpcUrl: string): Chain {
  const { username, password, origin, pathname, search } = new URL(rpcUrl);
  const login = Buffer.from(`${decodeURIComponent(username)}:${decodeURIComponent(password)}`).toString(
    "base64",
  );
  const headers = {
    "content-type": "application/json",
    ...(username && { authorization: `Basic ${login}` }),
  };
  const call = async (method: string, ...params: (string | number | boolean)[]) => {
    const body = JSON.stringify({ jsonrpc: "1.0", id: 1, method, params });
    const reply = readShape(
      RpcReply,
      bodyOf(
        await download(origin + pathname + search, { limit: LIMIT, method: "POST", headers, body }),
        SOURCE,
      ),
    );
    if (reply.fault) throw new Unreachable(`${SOURCE} gave no result for ${method}`);
    return reply.value.result;
  };
  return {
    hashAt: (height) => call("getblockhash", height),
    headerOf: (hash) => call("getblockheader", hash, false),
  };
}

/** Headers from Esplora or Bitcoin Core, each checked against its hash and its proof of work. */
export function headerSource(source: BitcoinSource): HeaderSource {
  const chain = "rpcUrl" in source ? bitcoinCore(source.rpcUrl) : esplora(source.esploraUrl);
  return async (height) => {
    const hash = await chain.hashAt(height);
    if (!HEX_32_BYTES.test(hash)) throw new Unreachable(`${SOURCE} gave no hash for block ${height}`);
    const hex = await chain.headerOf(hash);
    const header = HEADER_HEX.test(hex) ? parseHeader(hex) : undefined;
    if (header?.hash !== hash)
      throw new Unreachable(`${SOURCE} gave a header that is not that of block ${height}`);
    if (!hasProofOfWork(header, source.network))
      throw new Unreachable(`${SOURCE} gave a header without ${source.network}'s proof of work`);
    return header;
  };
}
