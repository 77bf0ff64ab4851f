// What a verifier needs from outside, since it uses no network itself: a party's key, and a block.
import { messageOf } from "../core/base/display.js";
import { InputError } from "../core/base/errors.js";
import { type Block, blockOf } from "../core/ots/block-header.js";
import { agreementFormat } from "../core/records/agreement/format.js";
import { defaultKeyUrl } from "../core/records/agreement/key-set.js";
import { readDomain } from "../core/records/look-up.js";
import { headerSource } from "../net/bitcoin.js";
import { keyFetcher } from "../net/key-fetcher.js";
import { readNetworkSettings } from "../net/settings.js";
import { Unreachable } from "../net/unreachable.js";
import { withoutPasswords } from "../net/urls.js";

export interface LookUpOptions {
  /** The settings that say whom to call, such as BITCOIN_RPC_URL or KEY_CONNECT_TO. `process.env` by default. */
  environment?: Record<string, string | undefined>;
  signal?: AbortSignal;
}

export interface PartyKey {
  keyUrl: string;
  /** Base64. */
  publicKey: string;
}

/** The key that a party serves now, at a `key_url` or at a domain's usual one. The address guard applies. */
export async function fetchPartyKey(
  domainOrUrl: string,
  { environment = process.env, signal }: LookUpOptions = {},
): Promise<PartyKey> {
  const isKeyUrl = /^\s*\w+:\/\/[^/]+\/\S/.test(domainOrUrl);
  const keyUrl = isKeyUrl ? domainOrUrl : defaultKeyUrl(readDomain(domainOrUrl));
  const fetchKeys = keyFetcher(readNetworkSettings(environment));
  try {
    const [key] = await fetchKeys(agreementFormat.kind, keyUrl, signal);
    if (!key) throw new Unreachable("it holds no key");
    return { keyUrl, publicKey: key.publicKey };
  } catch (error) {
    signal?.throwIfAborted();
    throw new Unreachable(`Could not fetch the key at ${withoutPasswords(keyUrl)}: ${messageOf(error)}.`);
  }
}

/** The block at a height, from your own Bitcoin source. The result is the `block` option of `verifyBundle`. */
export async function confirmBlock(
  height: number,
  { environment = process.env, signal }: LookUpOptions = {},
): Promise<Block> {
  if (!Number.isSafeInteger(height) || height < 0)
    throw new InputError("bad_option", "A block's height is a whole number.");
  const { bitcoin } = readNetworkSettings(environment);
  return blockOf(bitcoin.network, height, await headerSource(bitcoin, signal)(height));
}
