// The key that a party's domain serves, with the handovers that lead to it, and how it is replaced.
import { setTimeout as sleep } from "node:timers/promises";
import { counted } from "../../core/base/display.js";
import type { Signer } from "../../core/base/ed25519.js";
import { InputError } from "../../core/base/errors.js";
import { type Handover, readChain, signHandover } from "../../core/records/agreement/succession.js";
import { tipHeight } from "../../net/bitcoin.js";
import { retryDelay, retrying } from "../../net/retry.js";
import { readNetworkSettings } from "../../net/settings.js";
import { Unreachable } from "../../net/unreachable.js";
import type { PartyBase } from "../context.js";
import type { Books } from "../ledger/books.js";

const POLLING = { firstSeconds: 0.25, maxSeconds: 60 };
const SUCCESSION = "succession";

/** What a party serves at its `key_url`. */
export interface ServedKey {
  public_key_ed25519_b64: string;
  succession?: Handover[];
}

export interface RotateOptions {
  /** Replaces the key at once, and tells verifiers that the old one was stolen or lost. */
  compromised?: boolean;
  /** With `compromised`: the old key cannot sign, so the new one will read no earlier private content. */
  lost?: boolean;
  /** Hears what a planned change is waiting for, whenever that changes. */
  onWait?: (what: string) => void;
  signal?: AbortSignal;
}

const chainIn = (stored: string | undefined): Handover[] => JSON.parse(stored ?? "[]");
const keysIn = (chain: Handover[]) =>
  chain.flatMap((handover) => [handover.old_public_key_ed25519_b64, handover.new_public_key_ed25519_b64]);

export class OwnKey {
  constructor(private readonly party: PartyBase) {}

  /** A process whose key has been replaced serves the new one, so that a change needs no restart to take effect. */
  async served(): Promise<ServedKey> {
    const { publicKey } = this.party.signer;
    const succession = await this.#chain();
    const keys = keysIn(succession);
    if (!keys.includes(publicKey)) return { public_key_ed25519_b64: publicKey };
    return { public_key_ed25519_b64: keys.at(-1) ?? publicKey, succession };
  }

  /** Takes in a chain that ends at this party's key, unless the ledger has one. Returns what is wrong with it. */
  async adopt(succession: unknown): Promise<string | undefined> {
    const { publicKey } = this.party.signer;
    const chain = await readChain(succession, this.party.domain, publicKey);
    if ("broken" in chain) return chain.broken;
    await this.#store(chain, (held) => !keysIn(held).includes(publicKey));
    return undefined;
  }

  /** `onDomain` is the key that the domain serves, if known. Repeating a change gives the same document. */
  async rotate(
    next: Signer,
    onDomain: string | undefined,
    catchUp: () => Promise<void>,
    { compromised, lost, onWait, signal = this.party.closed }: RotateOptions,
  ): Promise<ServedKey> {
    const { domain, signer: old, ledger, environment } = this.party;
    const served = await this.served();
    const chain = served.succession ?? [];
    if (next.publicKey === old.publicKey)
      throw new InputError("bad_option", "The new key is the same as the old one.");
    if (served.public_key_ed25519_b64 === next.publicKey) return served;
    if (served.public_key_ed25519_b64 !== old.publicKey)
      throw new InputError(
        "wrong_key",
        `This key has already been replaced, by ${served.public_key_ed25519_b64}.`,
      );
    // A handover from any other key than the party's own would cut every earlier agreement off from its domain.
    const current = onDomain ?? keysIn(await this.#chain()).at(-1) ?? old.publicKey;
    if (![old.publicKey, ...keysIn(chain)].includes(current))
      throw new InputError("wrong_key", `The key of ${domain} is ${current}, not the old key that you gave.`);
    if (keysIn(chain).includes(next.publicKey))
      throw new InputError("bad_option", "The new key is one that this party has retired. Make another.");
    if (lost && !compromised)
      throw new InputError("bad_option", "A lost key can only be replaced as compromised.");

    const { bitcoin } = readNetworkSettings(environment);
    const untilSettled = waiter(() => catchUp().then(() => ledger.transaction(unfinishedIn)), onWait, signal);
    if (!compromised) await untilSettled();
    const wasRetired = (await ledger.transaction((books) => books.retiredKeys())).includes(old.publicKey);
    await this.#changeRetired((keys) => [...keys, old.publicKey]);
    try {
      // Another process may have signed since the last look. From here on, none can.
      const highestBlock = compromised ? 0 : await untilSettled();
      // The counterparty's bundle may name a later block than ours, but none that is not mined yet.
      const effectiveBlock =
        1 + Math.max(await tipHeight(bitcoin, signal), highestBlock, chain.at(-1)?.effective_block ?? 0);
      const reason = compromised ? "compromise" : "rotation";
      const change = { domain, chain, reason, effectiveBlock } as const;
      const longer = await signHandover(change, lost ? old.publicKey : old, next);
      await this.#store(longer, (held) => !retiredIn(held).includes(old.publicKey));
    } catch (error) {
      // A stolen key stays out of use, even though its handover could not be made.
      if (!compromised && !wasRetired)
        await this.#changeRetired((keys) => keys.filter((key) => key !== old.publicKey));
      throw error;
    }
    const result = await this.served();
    if (result.public_key_ed25519_b64 === next.publicKey) return result;
    throw new InputError("wrong_key", "Another process has just replaced this key with a different one.");
  }

  async #chain(): Promise<Handover[]> {
    return chainIn(await this.party.ledger.shared.read(SUCCESSION));
  }

  async #store(chain: Handover[], replaces: (held: Handover[]) => boolean): Promise<void> {
    const stored = await this.party.ledger.shared.update(SUCCESSION, (old) =>
      JSON.stringify(replaces(chainIn(old)) ? chain : chainIn(old)),
    );
    await this.#changeRetired((keys) => [...keys, ...retiredIn(chainIn(stored))]);
  }

  #changeRetired(change: (keys: string[]) => string[]): Promise<void> {
    return this.party.ledger.transaction((books) => books.changeRetiredKeys(change));
  }
}

const retiredIn = (chain: Handover[]) => chain.map((handover) => handover.old_public_key_ed25519_b64);

/** What a planned change must wait for, and the highest block so far. */
async function unfinishedIn(books: Books) {
  // An offer with no end cannot be waited for. It ends with the key.
  const ends = (await books.openOffers()).flatMap(({ offer }) => offer.fileBy ?? []).toSorted();
  const unanchored = (await books.pending()).length;
  const reasons = [
    ends.length > 0 && `${counted(ends.length, "open offer")} to end, at ${ends.at(-1)} at the latest`,
    unanchored > 0 && `${counted(unanchored, "filing")} to be anchored in a block`,
  ];
  return { reasons: reasons.filter(Boolean), highestBlock: await books.highestBlock() };
}

/** The function that it gives waits until no offer is open and every filing has a block, and gives the highest. */
function waiter(
  look: () => ReturnType<typeof unfinishedIn>,
  onWait: RotateOptions["onWait"],
  signal: AbortSignal,
) {
  let said = "";
  // Over a wait of hours, a recorder that is down for a while is no reason to give up.
  const shouldRetry = (error: Error) => said !== "" && error instanceof Unreachable;
  const onRetry = (why: string) => onWait?.(why);
  const patiently = { ...POLLING, patienceSeconds: Infinity, signal, shouldRetry, onRetry };
  return async (): Promise<number> => {
    for (let polls = 0; ; polls++) {
      const { reasons, highestBlock } = await retrying(look, patiently);
      if (reasons.length === 0) return highestBlock;
      const what = `Waiting for ${reasons.join(", and for ")}.`;
      if (what !== said) onWait?.(what);
      said = what;
      await sleep(1000 * retryDelay(polls, POLLING), undefined, { signal });
    }
  };
}
