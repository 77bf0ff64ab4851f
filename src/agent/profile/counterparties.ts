// Reads other parties' documents and sends them offers, without ever leaving their domains.

import { A2A_PROTOCOL_VERSION } from "@a2a-js/sdk";
import { LRUCache } from "lru-cache";
import type * as v from "valibot";
import { messageOf, quoted } from "../../core/base/display.js";
import { InputError } from "../../core/base/errors.js";
import { fitShape, readShape, type Shaped } from "../../core/base/shape.js";
import { EXTENSION_URI } from "../../core/conduct/walk.js";
import { isUnder } from "../../core/records/agreement/definitions.js";
import { type KeyDocument, KeyDocumentShape } from "../../core/records/agreement/key-set.js";
import type { Dialler } from "../../net/dialler.js";
import { KEY_FETCH } from "../../net/key-fetcher.js";
import { looksLikeWebPage } from "../../net/request.js";
import { Unreachable } from "../../net/unreachable.js";
import { hostnameOf } from "../../net/urls.js";
import { MAX_MESSAGE_BYTES, type Offer, type Reply } from "../a2a/reply.js";
import { type SendOptions, sendOffer } from "../a2a/send.js";
import { shortened } from "../errors.js";
import { type Get, sharedGet, unlessAborted } from "../waiting.js";
import { CardShape, endpointAmong, ParametersShape } from "./card.js";
import { type Conduct, ConductReader } from "./conduct.js";
import {
  EARLIER_CARD,
  type Endpoint,
  MAX_FILE_BYTES,
  PATHS,
  type PinnedFile,
  type Profile,
  pinnedFile,
} from "./profile.js";

type HeaderValues = Record<string, string>;

/** The headers to send to each counterparty's A2A endpoint, by its domain. A function is asked for each offer. */
export type CounterpartyHeaders =
  | Record<string, HeaderValues>
  | ((domain: string) => HeaderValues | undefined | Promise<HeaderValues | undefined>);

interface Card {
  file: PinnedFile;
  parameters: v.InferOutput<typeof ParametersShape>;
  endpoint: Endpoint | undefined;
}

const CACHE_BYTES = 16 * MAX_FILE_BYTES;
/** A card says where its party's key is, so even one that is pinned by its hash is not believed for long. */
const CARD_SECONDS = 60;

/** Throws an InputError for documents that are missing or wrong, and Unreachable if asking again may help. */
export class Counterparties {
  /** The card that each domain served last. */
  readonly #cards = new LRUCache<string, Card>({
    maxSize: CACHE_BYTES,
    sizeCalculation: ({ file }) => file.bytes.length + 1024,
    ttl: CARD_SECONDS * 1000,
  });
  /** By domain and hash. */
  readonly #conductRecords = new LRUCache<string, Uint8Array>({
    maxSize: CACHE_BYTES,
    sizeCalculation: ({ length }) => length + 1024,
  });
  readonly #get: Get;
  readonly #conduct: ConductReader;

  constructor(
    private readonly dialler: Dialler,
    closed: AbortSignal,
    private readonly headers: CounterpartyHeaders = {},
  ) {
    this.#get = sharedGet(dialler, closed);
    this.#conduct = new ConductReader(this.#get, closed);
  }

  /**
   * What the domain serves now. Given the hash of the card that a record pins, it gives that card if the party still
   * honours it. The key is always fetched.
   */
  async profile(domain: string, signal: AbortSignal, pinnedCard?: string): Promise<Profile> {
    const card = await (pinnedCard
      ? this.#pinnedCard(domain, pinnedCard, signal)
      : this.#card(domain, signal));
    const { key_url: keyUrl, conduct_record: declared, recorders } = card.parameters;
    const [publicKey, bytes] = await Promise.all([
      this.key(domain, keyUrl, signal),
      this.#conductRecord(domain, card, signal),
    ]);
    const { url, sha256, signature_ed25519_b64, public_key_ed25519_b64 } = declared;
    const signature =
      signature_ed25519_b64 && public_key_ed25519_b64
        ? { signature_ed25519_b64, public_key_ed25519_b64 }
        : undefined;
    const conduct = { url, sha256, bytes, measuredBy: declared.measured_by_domain, signature };
    return { domain, keyUrl, publicKey, card: card.file, conduct, recorders };
  }

  async key(domain: string, keyUrl: string, signal: AbortSignal): Promise<string> {
    return (await this.keyDocument(domain, keyUrl, signal)).public_key_ed25519_b64;
  }

  async keyDocument(domain: string, keyUrl: string, signal: AbortSignal): Promise<KeyDocument> {
    requireOnDomain(domain, "a key_url", keyUrl);
    const bytes = await this.#fetch(domain, "key document", keyUrl, signal, KEY_FETCH.bytes);
    return read(domain, "key document", KeyDocumentShape, bytes);
  }

  /** Where the party takes proposals. */
  async endpoint(domain: string, signal: AbortSignal): Promise<Endpoint> {
    const { endpoint } = this.#cards.get(domain) ?? (await this.#card(domain, signal));
    try {
      if (!endpoint) {
        const why = `The agent card of ${domain} names no JSONRPC interface for A2A ${A2A_PROTOCOL_VERSION}.`;
        throw new InputError("bad_shape", why);
      }
      requireOnDomain(domain, "an A2A endpoint", endpoint.url);
      return endpoint;
    } catch (error) {
      this.#cards.delete(domain);
      throw error;
    }
  }

  /** Returns what the other party says, which nothing has checked yet. */
  async send(domain: string, offer: Offer, options: SendOptions): Promise<Reply> {
    const { dialler } = this;
    const { signal } = options;
    const endpoint = await this.endpoint(domain, signal);
    const headers =
      (typeof this.headers === "function" ? await this.headers(domain) : this.headers[domain]) ?? {};
    const fetchPart = async (url: string) => {
      if (!isOnDomain(domain, url)) return undefined;
      const { status, body } = await dialler.request(url, { limit: MAX_MESSAGE_BYTES, headers, signal });
      return status === 200 ? body : undefined;
    };
    return sendOffer(endpoint, offer, { ...options, dialler, headers, fetchPart }).catch((error) => {
      // The endpoint may have moved.
      this.#cards.delete(domain);
      throw error;
    });
  }

  /** The conduct record that another party presents, as `decide` is shown it. */
  conduct(other: Profile, ownDomain: string, signal: AbortSignal): Promise<Conduct> {
    return unlessAborted(this.#conduct.read(other, ownDomain), signal);
  }

  async #card(domain: string, signal: AbortSignal): Promise<Card> {
    const url = `https://${domain}${PATHS.card}`;
    const file = pinnedFile(url, await this.#fetch(domain, "agent card", url, signal));
    const known = this.#cards.get(domain);
    const card = known?.file.sha256 === file.sha256 ? known : readCard(domain, file);
    this.#cards.set(domain, card);
    return card;
  }

  async #pinnedCard(domain: string, sha256: string, signal: AbortSignal): Promise<Card> {
    const known = this.#cards.get(domain);
    const current = known?.file.sha256 === sha256 ? known : await this.#card(domain, signal);
    if (current.file.sha256 === sha256) return current;
    const earlier = await this.#earlier(domain, "agent card", current.file.url, sha256, signal);
    return earlier?.sha256 === sha256 ? readCard(domain, earlier) : current;
  }

  async #conductRecord(domain: string, card: Card, signal: AbortSignal): Promise<Uint8Array> {
    const { sha256 } = card.parameters.conduct_record;
    const known = this.#conductRecords.get(`${domain} ${sha256}`);
    if (known) return known;
    const url = `https://${domain}${PATHS.conduct}`;
    const current = pinnedFile(url, await this.#fetch(domain, "conduct record", url, signal));
    const file =
      current.sha256 === sha256
        ? current
        : await this.#earlier(domain, "conduct record", url, card.file.sha256, signal);
    if (file?.sha256 !== sha256)
      throw new InputError("mismatch", `${domain} serves another conduct record than its agent card names.`);
    this.#conductRecords.set(`${domain} ${sha256}`, file.bytes);
    return file.bytes;
  }

  /** A document as it was with an earlier card. A host that keeps no such versions gives the current one, or none. */
  async #earlier(domain: string, what: string, url: string, cardSha256: string, signal: AbortSignal) {
    try {
      return pinnedFile(url, await this.#fetch(domain, what, `${url}?${EARLIER_CARD}=${cardSha256}`, signal));
    } catch (error) {
      if (error instanceof InputError) return undefined;
      throw error;
    }
  }

  async #fetch(domain: string, what: string, url: string, signal: AbortSignal, limit = MAX_FILE_BYTES) {
    const failure = `Could not fetch the ${what} of ${domain} from ${quoted(url)}`;
    // The header tells a party that its card is about to be pinned, so that it first finishes getting its walk.
    const headers = { "a2a-extensions": EXTENSION_URI };
    const { status, body } = await this.#get(url, { limit, headers }, signal).catch((error) => {
      throw error instanceof Unreachable ? new Unreachable(`${failure}: ${messageOf(error)}.`) : error;
    });
    if (status === 200) return body;
    const why = `${failure}: the host answered ${status}.`;
    throw [404, 410].includes(status) ? new InputError("not_found", why) : new Unreachable(why);
  }
}

function readCard(domain: string, file: PinnedFile): Card {
  const { capabilities, supportedInterfaces } = read(domain, "agent card", CardShape, file.bytes);
  const extension = capabilities.extensions.find(({ uri }) => uri === EXTENSION_URI);
  if (!extension)
    throw new InputError("bad_shape", `The agent card of ${domain} does not declare ${EXTENSION_URI}.`);
  const parameters = wellFormed(
    domain,
    `${EXTENSION_URI} declaration`,
    fitShape(ParametersShape, extension.params),
  );
  return { file, parameters, endpoint: endpointAmong(supportedInterfaces) };
}

function isOnDomain(domain: string, url: string): boolean {
  const parsed = URL.parse(url);
  return parsed?.protocol === "https:" && isUnder(hostnameOf(parsed), domain);
}

function requireOnDomain(domain: string, what: string, url: string): void {
  if (isOnDomain(domain, url)) return;
  throw new InputError(
    "mismatch",
    `The agent card of ${domain} names ${what} that is not an https URL on that domain: ${quoted(url)}.`,
  );
}

function read<S extends v.GenericSchema>(domain: string, what: string, shape: S, bytes: Uint8Array) {
  if (looksLikeWebPage(bytes))
    throw new InputError("bad_json", `${domain} serves a web page in place of its ${what}.`);
  return wellFormed(domain, what, readShape(shape, bytes));
}

function wellFormed<T>(domain: string, what: string, shaped: Shaped<T>): T {
  if (!shaped.fault) return shaped.value;
  throw new InputError("bad_shape", `The ${what} of ${domain} is malformed: ${shortened(shaped.fault.why)}`);
}
