// What a party is shown of the conduct record that another presents.

import { unescape as percentDecoded } from "node:querystring";
import { messageOf } from "../../core/base/display.js";
import { InputError } from "../../core/base/errors.js";
import { memoize } from "../../core/base/memoize.js";
import { sha256Hex } from "../../core/base/platform.js";
import { readShape } from "../../core/base/shape.js";
import { readWalk, type Walk, walkInWords } from "../../core/conduct/walk.js";
import { isUnder } from "../../core/records/agreement/definitions.js";
import { KeyDocumentShape } from "../../core/records/agreement/key-set.js";
import { wrappedTextOf } from "../../core/records/format.js";
import { KEY_FETCH } from "../../net/key-fetcher.js";
import { Unreachable } from "../../net/unreachable.js";
import type { Get } from "../waiting.js";
import { MAX_FILE_BYTES, type Profile } from "./profile.js";

/** The conduct record about the other party. Nothing here says that it is favourable, or true. */
export interface Conduct {
  /** The record, read as UTF-8. The other party chose it. */
  text: string;
  sha256: string;
  url: string;
  measured_by_domain: string;
  /** Whether its measurer is one of the two parties, as it is for a party with no history. */
  self_measured: boolean;
  /** Whether `url` is on the measurer's domain, and serves these bytes now. */
  measurer_serves_same_bytes: boolean;
  /** If it does not, why not. */
  why?: string;
  /** Present if the record is a walk. Any other record is only bytes. */
  walk?: PresentedWalk;
}

export interface PresentedWalk extends Walk {
  /** Whether the measurer publishes the key that signed. Null if its key could not be fetched. */
  signed_by_measurer: boolean | null;
  /** All of this in plain sentences. */
  in_words: string[];
}

/** How long a measurer is believed to go on serving a walk and its key. */
const MEASURER_SECONDS = 60;

/**
 * Whether one of these measurers has signed a walk that saw the key with which the party signs.
 * Throws Unreachable if only the measurer's own key is lacking, since asking again may then help.
 */
export function isWalkedBy({ walk }: Conduct, measurers: readonly string[]): boolean {
  const measurer = walk?.measurer.domain;
  if (!measurer || !measurers.some((listed) => isUnder(measurer, listed)) || !walk.same_key) return false;
  // A party on a subdomain of a listed measurer could otherwise walk itself.
  if (isUnder(measurer, walk.subject)) return false;
  if (walk.signed_by_measurer !== null) return walk.signed_by_measurer;
  throw new Unreachable(`Could not fetch the key of the measurer ${measurer}.`);
}

export class ConductReader {
  constructor(
    private readonly get: Get,
    private readonly closed: AbortSignal,
  ) {}

  async read(other: Profile, ownDomain: string): Promise<Conduct> {
    const { conduct } = other;
    const walk = await this.#walkOf(other);
    const [why, isSigned] = await Promise.all([
      (walk ? this.#requireWalkServed(conduct) : this.#requireServed(conduct)).then(
        () => undefined,
        messageOf,
      ),
      walk ? this.#isSignedByMeasurer(walk) : null,
    ]);
    this.closed.throwIfAborted();
    const isMeasurersKey = isSigned ?? undefined;
    return {
      text: new TextDecoder().decode(conduct.bytes),
      sha256: conduct.sha256,
      url: conduct.url,
      measured_by_domain: conduct.measuredBy,
      self_measured: [ownDomain, other.domain].some((domain) => isUnder(conduct.measuredBy, domain)),
      measurer_serves_same_bytes: why === undefined,
      ...(why && { why }),
      ...(walk && {
        walk: {
          ...structuredClone(walk),
          signed_by_measurer: isSigned,
          in_words: walkInWords(walk, { isMeasurersKey }),
        },
      }),
    };
  }

  readonly #walkOf = memoize(
    ({ domain, publicKey, conduct }: Profile) =>
      readWalk(conduct.bytes, { signature: conduct.signature, party: { domain, publicKey } }),
    {
      key: ({ domain, publicKey, conduct }) =>
        sha256Hex(JSON.stringify([domain, publicKey, conduct.sha256, conduct.signature])),
      max: 64,
    },
  );

  async #isSignedByMeasurer({ signed_by, measurer: { key_url } }: Walk): Promise<boolean | null> {
    if (!signed_by || !key_url || namesStoredFile(key_url)) return false;
    return this.#keyAt(key_url).then(
      (key) => key === signed_by,
      () => null,
    );
  }

  readonly #keyAt = memoize(
    async (url: string) => {
      const { status, body } = await this.get(
        url,
        { limit: KEY_FETCH.bytes, seconds: KEY_FETCH.seconds },
        this.closed,
      );
      if (status === 429 || status >= 500) throw new Unreachable(`it answered ${status}`);
      return status === 200 ? readShape(KeyDocumentShape, body).value?.public_key_ed25519_b64 : undefined;
    },
    { seconds: MEASURER_SECONDS, max: 1000 },
  );

  readonly #requireWalkServed = memoize((conduct: Profile["conduct"]) => this.#requireServed(conduct), {
    key: ({ url, sha256, measuredBy }) => sha256Hex(JSON.stringify([url, sha256, measuredBy])),
    seconds: MEASURER_SECONDS,
  });

  async #requireServed({ url, sha256, measuredBy }: Profile["conduct"]): Promise<void> {
    // Otherwise a party could name any measurer, and serve the "measurer's" copy itself.
    if (!isUnder(URL.parse(url)?.hostname ?? "", measuredBy))
      throw new InputError("mismatch", `The URL is not on the domain of the measurer, ${measuredBy}.`);
    // A wrapper's JSON escapes can make it several times as long as the record in it.
    const limits = { limit: 4 * MAX_FILE_BYTES, seconds: 5, redirects: { atMost: 3, sameOrigin: true } };
    const { status, body } = await this.get(url, limits, this.closed).catch((error) => {
      throw new Unreachable(`Could not fetch the measurer's copy: ${messageOf(error)}.`);
    });
    if (status !== 200) throw new Unreachable(`The measurer's host answered ${status}.`);
    if (![body, wrappedTextOf(body)].some((copy) => copy !== undefined && sha256Hex(copy) === sha256))
      throw new InputError("mismatch", "The measurer's URL serves other bytes.");
  }
}

/**
 * A measurer may also be a recorder, which serves other people's records and pinned files under their hashes.
 * Anyone could file a key document there, so such a URL shows nothing about the measurer.
 */
const namesStoredFile = (url: string) => /[0-9a-f]{64}/i.test(percentDecoded(URL.parse(url)?.pathname ?? ""));
