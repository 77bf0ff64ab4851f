// The service as a measurer: it walks a domain whose card asks it to, signs what it saw, and keeps the record.
import { setTimeout as sleep } from "node:timers/promises";
import * as v from "valibot";
import { toBase64, toUtf8 } from "../../core/base/encoding.js";
import { hasCode } from "../../core/base/errors.js";
import { wholeSeconds } from "../../core/base/instant.js";
import { memoize } from "../../core/base/memoize.js";
import { sha256Hex } from "../../core/base/platform.js";
import { signerFromPem } from "../../core/base/private-key.js";
import { maybe } from "../../core/base/shape.js";
import { EXTENSION_URI, type SignedWalk, verdictOf } from "../../core/conduct/walk.js";
import { domainOf, hostOf, isUnder } from "../../core/records/agreement/definitions.js";
import { AGREEMENT_KEYS } from "../../core/records/agreement/format.js";
import { defaultKeyUrl } from "../../core/records/agreement/key-set.js";
import type { Dialler } from "../../net/dialler.js";
import { KEY_FETCH } from "../../net/key-fetcher.js";
import type { RequestOptions } from "../../net/request.js";
import { Unreachable } from "../../net/unreachable.js";
import { Capacity } from "../intake/capacity.js";
import { badRequest, Failure, notFound, overloaded } from "../intake/failure.js";
import { FetchBudget } from "../intake/fetch-budget.js";
import type { Walks } from "../store/walks.js";
import {
  type Card,
  CardShape,
  declarationIn,
  greetingFor,
  HttpsUrl,
  jsonIn,
  listingsOf,
} from "./conduct-v1.js";
import { assertionsOf, type Fetch, NO_ANSWER, type Observations, writeWalk } from "./record.js";

export const WALKS = {
  reuseSeconds: 86_400,
  /** After this long, a walk with a failed assertion is tried again. */
  retrySeconds: 60,
  /** Each is kept for good, so a domain that changes at every request cannot fill the disk. */
  perDomainAndDay: 48,
  atOnce: 128,
  /** Longer than the requests that are made under it, and shorter than a client waits. */
  leaseSeconds: 20,
};
const CARD_FETCH = { limit: 1024 * 1024, seconds: 4, redirects: { atMost: 3, sameOrigin: true } };
const CALL = { limit: 1024 * 1024, seconds: 10 };

const Domains = v.fallback(v.array(v.pipe(v.string(), v.transform(domainOf))), []);
const OurParameters = v.object({ key_url: v.optional(v.unknown()), recorders: Domains, measurers: Domains });

type Request = Omit<RequestOptions, "body" | "signal"> & { body?: string };

/** What is looked at on every request, to tell whether the last walk still describes the domain. */
interface DomainSnapshot
  extends Pick<Observations, "domain" | "startedAt" | "card" | "declaration" | "keyFetch"> {
  cardFetch: Fetch;
  publicKey: string | undefined;
}

interface Visit {
  client: string;
  signal: AbortSignal;
}

interface MeasurerOptions {
  /** The name by which cards ask for this service. Without one, it measures nothing. */
  domain: string | undefined;
  publicUrl: string | undefined;
  walks: Walks;
  dialler: Dialler;
}

export class Measurer {
  readonly #visits = new Capacity(WALKS.atOnce);
  readonly #budget = new FetchBudget();
  readonly #signer = memoize(async () => signerFromPem(await this.options.walks.measurerKey()));

  constructor(private readonly options: MeasurerOptions) {}

  async publicKey(): Promise<string> {
    return (await this.#signer()).publicKey;
  }

  /** The domain's current walk, which is made now if need be. */
  current(name: string, client: string): Promise<SignedWalk> {
    return this.#sharedVisit(domainIn(name), client);
  }

  async earlier(name: string, sha256: string): Promise<SignedWalk> {
    const walk = await this.options.walks.find(domainIn(name), sha256);
    if (!walk) throw notFound("This service has made no walk of this domain with this hash.");
    return walk;
  }

  readonly #sharedVisit = memoize(
    async (domain: string, client: string) => {
      const giveUp = new AbortController();
      const room = this.#visits.reserve(1, () => giveUp.abort(overloaded()), client);
      const visit = { client, signal: giveUp.signal };
      try {
        return await this.#reuseOrWalk(await this.#snapshotOf(domain, visit), visit);
      } catch (error) {
        // A host that is down has not changed its key, so its walk stands for the rest of its day.
        const last =
          hasCode(error, "walk_failed") && (await this.options.walks.stateOf(domain, WALKS)).recent;
        if (last) return last.walk;
        throw error;
      } finally {
        room.release();
      }
    },
    { keep: "nothing" },
  );

  #identity(): { domain: string; keyUrl: string } {
    const { domain, publicUrl } = this.options;
    if (!domain)
      throw new Failure(
        404,
        "no_measurer",
        "This service has no domain, so it signs no walks. Its operator can set RECORDER_DOMAIN.",
      );
    return {
      domain,
      keyUrl: `${publicUrl?.startsWith("https:") ? publicUrl : `https://${domain}`}/conduct/key`,
    };
  }

  async #snapshotOf(domain: string, visit: Visit): Promise<DomainSnapshot> {
    const self = this.#identity();
    const startedAt = new Date();
    const { cardFetch, card, keyUrl } = await this.#consentingCard(domain, self.domain, visit);
    const declaration = declarationIn(card);
    if ([domain, hostOf(declaration?.measured_endpoints?.[0] ?? "")].includes(hostOf(self.keyUrl)))
      throw new Failure(422, "self_witness", "A measurer cannot walk its own host. Ask another service.");

    const isOnDomain = v.is(HttpsUrl, keyUrl) && isUnder(hostOf(keyUrl), domain);
    const limits = { limit: KEY_FETCH.bytes, seconds: KEY_FETCH.seconds };
    const keyFetch = isOnDomain ? await this.#fetch(keyUrl, limits, visit) : undefined;
    const [served] = (keyFetch?.status === 200 && AGREEMENT_KEYS.read(keyFetch.body).value) || [];
    return { domain, startedAt, cardFetch, card, declaration, keyFetch, publicKey: served?.publicKey };
  }

  /** Anyone can name any domain, so this fetch counts against its host until the card shows that it is wanted. */
  async #consentingCard(domain: string, ownDomain: string, visit: Visit) {
    const url = `https://${domain}/.well-known/agent-card.json`;
    const charge = await this.#charge(url, visit, { isWellKnown: true });
    try {
      const cardFetch = await this.#fetch(url, CARD_FETCH, visit);
      const card = cardFetch.status === 200 ? jsonIn(CardShape, cardFetch) : undefined;
      if (!card) {
        const answered =
          cardFetch.status === 200 ? "it is not a JSON object" : `its host answered ${cardFetch.status}`;
        throw new Failure(
          502,
          "walk_failed",
          `Could not fetch the agent card at ${url}: ${cardFetch.cause ?? answered}.`,
        );
      }
      const parameters = parametersIn(card);
      if (!parameters || ![...parameters.recorders, ...parameters.measurers].includes(ownDomain))
        throw new Failure(
          403,
          "not_named",
          `The card of ${domain} does not name ${ownDomain} in recorders or measurers.`,
        );
      charge.refund();
      return { cardFetch, card, keyUrl: parameters.key_url ?? defaultKeyUrl(domain) };
    } finally {
      charge.keep();
    }
  }

  async #reuseOrWalk(snapshot: DomainSnapshot, visit: Visit): Promise<SignedWalk> {
    const { walks } = this.options;
    const { domain, publicKey, keyFetch, declaration } = snapshot;
    const setUp = sha256Hex(
      JSON.stringify([this.#identity(), await this.publicKey(), publicKey, keyFetch?.url, declaration]),
    );
    for (const giveUpAt = performance.now() + WALKS.leaseSeconds * 1000; performance.now() < giveUpAt; ) {
      const state = await walks.stateOf(domain, WALKS);
      // A key that could not be fetched is not known to have changed.
      if (keyFetch && !publicKey && state.recent?.passed) return state.recent.walk;
      const last = state.recent?.setUp === setUp ? state.recent : undefined;
      if (last && (last.passed || state.wasJustTried)) return last.walk;
      if (state.walksToday >= WALKS.perDomainAndDay)
        throw new Failure(
          429,
          "rate_limited",
          `${domain} has changed too often today to be walked again.`,
          3600,
        );
      // The lease keeps the service's other processes from walking at the same time.
      if (await walks.takeLease(domain, state.turn, WALKS.leaseSeconds)) {
        try {
          const seen = await this.#walk(snapshot, visit);
          const assertions = assertionsOf(seen);
          const results = assertions.map(({ result }) => String(result)).join();
          if (last?.results === results) return last.walk;
          const walk = await this.#sign(writeWalk(seen, assertions, this.#identity()));
          const passed = verdictOf(assertions).ok;
          await walks.add(domain, { walk, setUp, results, passed }, seen.key);
          return walk;
        } finally {
          await walks.endLease(domain);
        }
      }
      await sleep(100);
    }
    throw overloaded();
  }

  async #walk({ cardFetch, publicKey, ...snapshot }: DomainSnapshot, visit: Visit): Promise<Observations> {
    const { domain, startedAt, declaration, keyFetch } = snapshot;
    const again = await this.#fetch(cardFetch.url, CARD_FETCH, visit);
    const [target] = declaration?.measured_endpoints ?? [];
    // The card's consent does not speak for another host.
    if (target && !isUnder(hostOf(target), domain)) (await this.#charge(target, visit)).keep();
    const call =
      declaration && target
        ? await this.#fetch(target, { ...CALL, ...greetingFor(declaration) }, visit)
        : undefined;
    const seen = { ...snapshot, cardFetches: [cardFetch, again] satisfies [Fetch, Fetch], call };
    if (!publicKey || !keyFetch) return { ...seen, key: undefined };
    const firstSeen = (await this.options.walks.firstSeen(domain, publicKey)) ?? startedAt;
    return {
      ...seen,
      key: { url: keyFetch.url, public_key_ed25519_b64: publicKey, first_seen: wholeSeconds(firstSeen) },
    };
  }

  async #sign(record: string): Promise<SignedWalk> {
    const signer = await this.#signer();
    const signature = toBase64(await signer.sign(toUtf8(record)));
    return {
      record_canonical: record,
      signature_ed25519_b64: signature,
      public_key_ed25519_b64: signer.publicKey,
    };
  }

  async #charge(url: string, { client, signal }: Visit, { isWellKnown = false } = {}) {
    const host = hostOf(url);
    const charge = await this.#budget.charge(client, { host, isWellKnown }, signal);
    if (charge) return charge;
    throw new Failure(429, "rate_limited", `${host} has been asked too often in the last few seconds.`, 10);
  }

  /** A host that does not answer is an observation. Our own overload is thrown, so that it is never signed as one. */
  async #fetch(url: string, request: Request, { signal }: Visit): Promise<Fetch> {
    const { method = "GET", body } = request;
    const sent = { method, headers: { accept: "application/json", ...request.headers }, body };
    const start = performance.now();
    const answer = await this.options.dialler
      .request(url, { ...request, ...sent, signal, keepAlive: true })
      .catch((error) => {
        if (error instanceof Unreachable) return { ...NO_ANSWER, cause: error.message };
        throw error;
      });
    return { ...answer, url, sent, milliseconds: Math.round(performance.now() - start) };
  }
}

const parametersIn = (card: Card) =>
  v.parse(maybe(OurParameters), listingsOf(card, [EXTENSION_URI])[0]?.params);

function domainIn(name: string): string {
  const domain = name.length <= 253 ? domainOf(name) : undefined;
  if (!domain) throw badRequest("The path must name a domain, as in /conduct/shop.example.");
  return domain;
}
