// Block headers from Esplora or Bitcoin Core, and how often an Esplora server may be asked.

import { readFile } from "node:fs/promises";
import * as v from "valibot";
import { counted, messageOf, quoted } from "../core/base/display.js";
import { HEX_32_BYTES } from "../core/base/encoding.js";
import { hasCode } from "../core/base/errors.js";
import { memoize } from "../core/base/memoize.js";
import { readShape } from "../core/base/shape.js";
import {
  HEADER_HEX,
  type HeaderSource,
  hasProofOfWork,
  type Network,
  parseHeader,
} from "../core/ots/block-header.js";
import { download, looksLikeWebPage, textOf } from "./request.js";
import { type RetryOptions, retryAfterOf, retryDelay, retrying } from "./retry.js";
import { Unreachable } from "./unreachable.js";
import { basicAuthorization } from "./urls.js";

interface NodeAddress {
  rpcUrl: string;
  /** Bitcoin Core's `.cookie`, in place of a user name and password in the URL. */
  cookieFile?: string;
}

export type BitcoinSource = { network: Network } & ({ esploraUrl: string } | NodeAddress);

interface Chain {
  hashAt(height: number): Promise<string>;
  headerOf(hash: string): Promise<string>;
  tipHeight(): Promise<string>;
}

const SOURCE = "The Bitcoin source";
const LIMIT = 16 * 1024;

export const PUBLIC_ESPLORA = "https://blockstream.info/api";

const allowances = new Map<string, Allowance>();

function allowanceOf(url: string): Allowance {
  const allowance = allowances.get(url) ?? new Allowance(url === PUBLIC_ESPLORA);
  allowances.set(url, allowance);
  return allowance;
}

/** Whether background work should rest: the source has asked us to wait, or the public default's allowance is spent. */
export const needsRest = (source: BitcoinSource): boolean =>
  "esploraUrl" in source && allowanceOf(source.esploraUrl).isSpent;

function esplora(url: string, options: RetryOptions): Chain {
  const allowance = allowanceOf(url);
  const throwIfPaused = (what: string) => {
    const retryAfterSeconds = allowance.pauseSeconds;
    if (retryAfterSeconds === 0) return;
    const wait = counted(Math.ceil(retryAfterSeconds), "second");
    throw new Unreachable(`${SOURCE} ${what}, and may be asked again in ${wait}`, { retryAfterSeconds });
  };
  const attempt = async (path: string) => {
    throwIfPaused("has asked us to wait");
    allowance.spend();
    const reply = await download(url + path, { limit: LIMIT, signal: options.signal });
    allowance.noteAnswer(reply);
    const isPage = looksLikeWebPage(reply.body);
    if (reply.status === 200 && !isPage) return textOf(reply);
    throwIfPaused(`answered ${reply.status}`);
    const detail = isPage ? " with a web page" : textOf(reply) && `: ${quoted(textOf(reply))}`;
    const code = reply.status === 404 && !isPage ? "unknown_block" : undefined;
    throw new Unreachable(`${SOURCE} answered ${reply.status}${detail}`, { code });
  };
  const get = (path: string) => retrying(() => attempt(path), options);
  return {
    hashAt: (height) => get(`/block-height/${height}`),
    headerOf: (hash) => get(`/block/${hash}/header`),
    tipHeight: () => get("/blocks/tip/height"),
  };
}

const RpcReply = v.object({
  result: v.nullish(v.union([v.string(), v.pipe(v.number(), v.transform(String))])),
  error: v.nullish(v.object({ code: v.number(), message: v.string() })),
});
const HEIGHT_OUT_OF_RANGE = -8;

/** The node writes a new cookie each time it starts, so the file is read for every call. */
async function cookieAuthorization(path: string): Promise<string> {
  try {
    return basicAuthorization((await readFile(path, "utf8")).trim());
  } catch (error) {
    throw new Unreachable(`The Bitcoin node's cookie file could not be read (${messageOf(error)})`);
  }
}

function bitcoinCore({ rpcUrl, cookieFile }: NodeAddress, signal?: AbortSignal): Chain {
  const call = async (method: string, ...params: (string | number | boolean)[]) => {
    const headers = {
      "content-type": "application/json",
      ...(cookieFile && { authorization: await cookieAuthorization(cookieFile) }),
    };
    const body = JSON.stringify({ jsonrpc: "1.0", id: 1, method, params });
    const reply = await download(rpcUrl, { limit: LIMIT, method: "POST", headers, body, signal });
    if (reply.status === 401) {
      const login = cookieFile ? `cookie in ${cookieFile}` : "user name and password in BITCOIN_RPC_URL";
      throw new Unreachable(`The Bitcoin node answered 401: it does not accept the ${login}`);
    }
    // The node sends its own errors with the status 404 or 500.
    const { result, error } = readShape(RpcReply, reply.body).value ?? {};
    if (error) {
      throw new Unreachable(
        `The Bitcoin node answered ${method} with error ${error.code}, ${quoted(error.message)}`,
        { code: error.code === HEIGHT_OUT_OF_RANGE ? "unknown_block" : undefined },
      );
    }
    if (!result)
      throw new Unreachable(`The Bitcoin node answered ${reply.status}, with no result for ${method}`);
    return result;
  };
  return {
    hashAt: (height) => call("getblockhash", height),
    headerOf: (hash) => call("getblockheader", hash, false),
    tipHeight: () => call("getblockcount"),
  };
}

const chainOf = (source: BitcoinSource, options: RetryOptions) =>
  "rpcUrl" in source ? bitcoinCore(source, options.signal) : esplora(source.esploraUrl, options);

/** The height of the newest block, on the source's word alone. */
export async function tipHeight(source: BitcoinSource, signal?: AbortSignal): Promise<number> {
  const text = await chainOf(source, { signal }).tipHeight();
  if (!/^\d{1,9}$/.test(text)) throw new Unreachable(`${SOURCE} gave no height for its newest block`);
  return Number(text);
}

/**
 * Headers from Esplora or Bitcoin Core, each checked against its hash and its proof of work. A look-up waits when the
 * source tells it to, for as long as `waiting` allows.
 */
export function headerSource(
  source: BitcoinSource,
  signal?: AbortSignal,
  waiting: RetryOptions = {},
): HeaderSource {
  const chain = chainOf(source, { ...waiting, signal });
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

/** For one run of a command: each block is asked for once, however many files name it. */
export const askingOnce = (headerAt: HeaderSource): HeaderSource =>
  memoize(headerAt, { keep: "failures too", max: 1_000_000 });

const MAINNET_GENESIS = "000000000019d6689c085ae165831e934ff763ae46a2a6c172b3f1b60a8ce26f";

/** Asks for the first block, and throws Unreachable if the source is down, refuses us or is on another chain. */
export async function tryBitcoinSource(source: BitcoinSource, signal?: AbortSignal): Promise<void> {
  const isMainnet = source.network === "mainnet";
  const genesis = await chainOf(source, { signal, patienceSeconds: 0 })
    .hashAt(0)
    .catch((error) => {
      // A simulated chain need not start at height 0.
      if (isMainnet || !hasCode(error, "unknown_block")) throw error;
    });
  if ((genesis === MAINNET_GENESIS) !== isMainnet)
    throw new Unreachable(`${SOURCE} is not on ${source.network}, which BITCOIN_NETWORK names`);
}

/** Public servers allow about 700 requests an hour. A burst and an hour's refill stay below that, with room for work in flight. */
const PUBLIC_ALLOWANCE = { burst: 100, perHour: 500 };
/** For a 429 that names no time. */
const BACKOFF_AFTER_429 = { firstSeconds: 5, maxSeconds: 600 };

const nowInSeconds = () => performance.now() / 1000;

export class Allowance {
  #pausedUntil = 0;
  #refusals = 0;
  /** When the allowance will be whole again, if no more is spent. */
  #refilledAt = 0;

  /** A server of the operator's own has no allowance, but may still ask us to wait. */
  constructor(private readonly isPublic: boolean) {}

  /** What is left of the wait that the server asked for. */
  get pauseSeconds(): number {
    return Math.max(0, this.#pausedUntil - nowInSeconds());
  }

  /** Background work starts nothing while this is true. A person's command may overdraw the allowance. */
  get isSpent(): boolean {
    return (
      this.pauseSeconds > 0 ||
      ((this.#refilledAt - nowInSeconds()) * PUBLIC_ALLOWANCE.perHour) / 3600 > PUBLIC_ALLOWANCE.burst - 1
    );
  }

  spend(): void {
    if (this.isPublic)
      this.#refilledAt = Math.max(this.#refilledAt, nowInSeconds()) + 3600 / PUBLIC_ALLOWANCE.perHour;
  }

  noteAnswer({ status, headers }: { status: number; headers: Record<string, string> }): void {
    if (status < 400) {
      this.#refusals = 0;
      return;
    }
    let seconds = retryAfterOf(headers);
    // Requests that were refused together count as one refusal.
    if (seconds === undefined && status === 429 && this.pauseSeconds === 0)
      seconds = retryDelay(this.#refusals++, BACKOFF_AFTER_429);
    if (seconds !== undefined) this.#pausedUntil = Math.max(this.#pausedUntil, nowInSeconds() + seconds);
  }
}
