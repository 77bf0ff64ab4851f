// Reads another party's documents, without ever leaving its domain.
import { A2A_PROTOCOL_VERSION } from "@a2a-js/sdk";
import * as v from "valibot";
import { messageOf, quoted } from "../../core/base/display.js";
import { InputError } from "../../core/base/errors.js";
import { sha256Hex } from "../../core/base/platform.js";
import {
  AnyObject,
  AnyString,
  fitShape,
  listOf,
  openObject,
  readShape,
  Sha256Hex,
  type Shaped,
} from "../../core/base/shape.js";
import { isUnder } from "../../core/records/agreement/definitions.js";
import { KeyDocumentShape } from "../../core/records/agreement/key-set.js";
import type { Dialler } from "../../net/dialler.js";
import { KEY_FETCH } from "../../net/key-fetcher.js";
import { looksLikeWebPage } from "../../net/response-body.js";
import { Unreachable } from "../../net/unreachable.js";
import { hostnameOf } from "../../net/urls.js";
import { shortened } from "../errors.js";
import {
  DomainName,
  EXTENSION_URI,
  MAX_FILE_BYTES,
  PATHS,
  type PinnedFile,
  type Profile,
} from "./profile.js";

const MAX_RECORDERS = 64;

const CardShape = openObject({
  capabilities: openObject({ extensions: v.optional(listOf(AnyObject), []) }),
  supportedInterfaces: v.optional(listOf(AnyObject), []),
});

const ParametersShape = openObject({
  key_url: AnyString,
  conduct_record: openObject({ url: AnyString, sha256: Sha256Hex, measured_by_domain: DomainName }),
  recorders: v.pipe(listOf(DomainName), v.maxLength(MAX_RECORDERS, `must name at most ${MAX_RECORDERS}`)),
});

interface Card {
  file: PinnedFile;
  parameters: v.InferOutput<typeof ParametersShape>;
  endpoint: string | undefined;
}

/** Throws an InputError for documents that are missing or wrong, and Unreachable if asking again may help. */
export class ProfileReader {
  #fetchedCard: Promise<Card> | undefined;

  constructor(
    private readonly dialler: Dialler,
    private readonly domain: string,
    private readonly signal: AbortSignal,
  ) {}

  async profile(): Promise<Profile> {
    const { domain } = this;
    const { file: card, parameters } = await this.#card();
    const { key_url: keyUrl, conduct_record: declared, recorders } = parameters;
    const [publicKey, bytes] = await Promise.all([
      this.key(keyUrl),
      this.#get("conduct record", `https://${domain}${PATHS.conduct}`, MAX_FILE_BYTES),
    ]);
    if (sha256Hex(bytes) !== declared.sha256)
      throw new InputError("mismatch", `${domain} serves another conduct record than its agent card names.`);
    const conduct = {
      url: declared.url,
      sha256: declared.sha256,
      measuredBy: declared.measured_by_domain,
      bytes,
    };
    return { domain, keyUrl, publicKey, card, conduct, recorders };
  }

  async key(keyUrl: string): Promise<string> {
    const bytes = await this.#get("key document", this.#onDomain("a key_url", keyUrl), KEY_FETCH.bytes);
    return this.#read("key document", KeyDocumentShape, bytes).public_key_ed25519_b64;
  }

  /** Where the party takes proposals now. */
  async endpoint(): Promise<string> {
    const { endpoint } = await this.#card();
    if (endpoint) return this.#onDomain("an A2A endpoint", endpoint);
    throw new InputError(
      "bad_shape",
      `The agent card of ${this.domain} names no JSONRPC interface for A2A ${A2A_PROTOCOL_VERSION}.`,
    );
  }

  /** Fetched once for each reader. */
  #card(): Promise<Card> {
    this.#fetchedCard ??= this.#fetchCard();
    return this.#fetchedCard;
  }

  async #fetchCard(): Promise<Card> {
    const url = `https://${this.domain}${PATHS.card}`;
    const bytes = await this.#get("agent card", url, MAX_FILE_BYTES);
    const { capabilities, supportedInterfaces } = this.#read("agent card", CardShape, bytes);
    const extension = capabilities.extensions.find(({ uri }) => uri === EXTENSION_URI);
    if (!extension)
      throw new InputError(
        "bad_shape",
        `The agent card of ${this.domain} does not declare ${EXTENSION_URI}.`,
      );
    const endpoint = supportedInterfaces.find(
      ({ protocolBinding, protocolVersion }) =>
        protocolBinding === "JSONRPC" && protocolVersion === A2A_PROTOCOL_VERSION,
    )?.url;
    return {
      file: { url, bytes, sha256: sha256Hex(bytes) },
      parameters: this.#wellFormed(
        `${EXTENSION_URI} declaration`,
        fitShape(ParametersShape, extension.params),
      ),
      endpoint: typeof endpoint === "string" ? endpoint : undefined,
    };
  }

  async #get(what: string, url: string, limit: number): Promise<Uint8Array> {
    const failure = `Could not fetch the ${what} of ${this.domain} from ${quoted(url)}`;
    const { status, body } = await this.dialler
      .request(url, { limit, signal: this.signal })
      .catch((error) => {
        throw error instanceof Unreachable ? new Unreachable(`${failure}: ${messageOf(error)}.`) : error;
      });
    if (status === 200) return body;
    const why = `${failure}: the host answered ${status}.`;
    throw [404, 410].includes(status) ? new InputError("not_found", why) : new Unreachable(why);
  }

  #onDomain(what: string, url: string): string {
    const parsed = URL.parse(url);
    if (parsed?.protocol === "https:" && isUnder(hostnameOf(parsed), this.domain)) return url;
    throw new InputError(
      "mismatch",
      `The agent card of ${this.domain} names ${what} that is not an https URL on that domain: ${quoted(url)}.`,
    );
  }

  #read<S extends v.GenericSchema>(what: string, shape: S, bytes: Uint8Array): v.InferOutput<S> {
    if (looksLikeWebPage(bytes))
      throw new InputError("bad_json", `${this.domain} serves a web page in place of its ${what}.`);
    return this.#wellFormed(what, readShape(shape, bytes));
  }

  #wellFormed<T>(what: string, shaped: Shaped<T>): T {
    if (!shaped.fault) return shaped.value;
    throw new InputError(
      "bad_shape",
      `The ${what} of ${this.domain} is malformed: ${shortened(shaped.fault.why)}`,
    );
  }
}
