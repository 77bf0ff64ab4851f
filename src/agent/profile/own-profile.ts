// A party's own documents. What its options do not fix is kept in the ledger, so every process serves the same bytes.
import type { AgentCard } from "@a2a-js/sdk";
import * as v from "valibot";
import type { Signer } from "../../core/base/ed25519.js";
import { fromBase64, fromUtf8, toBase64, toUtf8 } from "../../core/base/encoding.js";
import { InputError } from "../../core/base/errors.js";
import { memoize } from "../../core/base/memoize.js";
import { sha256Hex } from "../../core/base/platform.js";
import { Unreachable } from "../../net/unreachable.js";
import type { ConductDeclaration } from "../a2a/conduct-extension.js";
import { agentCard, endpointAmong, type OwnCard } from "./card.js";
import { Counterparties } from "./counterparties.js";
import { badOption, type Identity } from "./identity.js";
import { OwnKey, type RotateOptions, type Unfinished } from "./own-key.js";
import { OwnWalk } from "./own-walk.js";
import { PATHS, type Profile, type ProfileRuntime, pinnedFile } from "./profile.js";
import { unlessAborted } from "./shared-get.js";
import { type FetchHandler, publishInSandbox, serve } from "./web.js";

const DAY_MS = 86_400_000;
/** An offer stays open for at most 30 days, and a card's last use is written down only once a day. */
const HONOURED_MS = 32 * DAY_MS;
/** How long deals go without looking at the party's own domain, after it gave no answer. */
const UNREACHABLE_SECONDS = 60;
/** Less than the ten seconds that another party waits for the card. */
const WALK_SECONDS = 7;
/** Long enough for a walker to fetch the card a second time. */
const WALKER_SECONDS = 5;

const EarlierShape = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({
    used_at: v.number(),
    card: v.string(),
    conduct: v.object({ url: v.string(), base64: v.string(), measuredBy: v.string() }),
  }),
);

/** What differs between the cards that one process serves. */
interface Version {
  conduct: Profile["conduct"];
  measurer: string | undefined;
}

export class OwnProfile {
  readonly domain: string;
  readonly publicKey: string;
  readonly recorders: string[];
  /** Where the card says that proposals are taken. */
  readonly endpoint: string;
  readonly #origin: string;
  readonly #sandbox: string | undefined;
  readonly #reader: Counterparties;
  readonly #key: OwnKey;
  readonly #walk: OwnWalk;
  readonly #noHistory: Profile["conduct"];
  #unreachableUntil = 0;
  #renewalTimer: NodeJS.Timeout | undefined;

  private constructor(
    private readonly identity: Identity,
    private readonly runtime: ProfileRuntime,
  ) {
    const { domain, publicKey, recorder, card } = identity;
    this.domain = domain;
    this.publicKey = publicKey;
    this.recorders = [recorder];
    this.#origin = `https://${domain}`;
    this.endpoint = endpointAmong(card?.supportedInterfaces)?.url ?? this.#origin + PATHS.endpoint;
    this.#sandbox = domain.endsWith(".example") ? runtime.environment.CHIROGRAPH_SANDBOX : undefined;
    this.#reader = new Counterparties(runtime.dialler, runtime.closed);
    this.#key = new OwnKey(identity, runtime);
    this.#walk = new OwnWalk(identity, runtime, this.#key, () => this.#publishInSandbox());
    this.#noHistory = noHistoryOf(domain);
  }

  static async open(identity: Identity, runtime: ProfileRuntime): Promise<OwnProfile> {
    const own = new OwnProfile(identity, runtime);
    if (!identity.signCard && [identity.card?.signatures ?? []].flat().length > 0)
      runtime.report(
        "The card's signatures were left out, because they do not cover the party's extension. Give signCard to sign the finished card.",
      );
    const broken = identity.succession !== undefined && (await own.#key.adopt(identity.succession));
    if (broken) throw badOption("succession", `The chain of handovers is broken: ${broken}.`);
    if (own.#sandbox) await own.#adoptServedChain();
    await own.#publishInSandbox();
    return own;
  }

  /** What this process answers with when it is asked for the party's documents. */
  async served(): Promise<Profile> {
    return this.#profileWith(await this.#version());
  }

  async keyDocument(): Promise<Uint8Array> {
    return jsonBytes(await this.#key.served());
  }

  /** What the card says under conduct-v1, if the application gave a declaration. */
  async declaration(): Promise<ConductDeclaration | undefined> {
    return this.identity.walkable && this.#declarationWith(await this.#version());
  }

  /**
   * A request for the card shows that this party serves its own documents, so it gets a walk if one is due. Another
   * party is kept waiting for that. Anyone else may be a walker, who must see the same card twice.
   */
  async noteCardRequest(isFromParty: boolean): Promise<void> {
    if (isFromParty) return this.#awaitWalk();
    this.#renewalTimer ??= setTimeout(() => {
      this.#renewalTimer = undefined;
      if (!this.runtime.closed.aborted) void this.#walk.renew();
    }, WALKER_SECONDS * 1000).unref();
  }

  /** What a new record must pin: whatever the domain really serves, which may be a static copy or another machine's. */
  async current(signal: AbortSignal): Promise<Profile> {
    // The sandbox serves copies, so there no request for the card arrives.
    if (this.#sandbox) await unlessAborted(this.#awaitWalk(), signal);
    return unlessAborted(this.#recentlyOnDomain(await this.served()), signal);
  }

  /** What to compare a received record with: the card that it pins if that is honoured, and otherwise the current one. */
  async pinned(cardSha256: string): Promise<Profile> {
    if (this.#sandbox) void this.#walk.renew();
    const served = await this.served();
    if (served.card.sha256 === cardSha256) return served;
    return (await this.earlier(cardSha256)) ?? this.#onDomain(served, cardSha256);
  }

  /** A card that this party used recently enough for an offer that pins it to be open. */
  async earlier(cardSha256: string): Promise<Profile | undefined> {
    const { shared, now } = this.runtime;
    const { success, output } = v.safeParse(EarlierShape, await shared.read(`card ${cardSha256}`));
    if (!success || now().getTime() - output.used_at > HONOURED_MS) return undefined;
    const { url, base64, measuredBy } = output.conduct;
    return this.#profileOf(toUtf8(output.card), { ...pinnedFile(url, fromBase64(base64)), measuredBy });
  }

  /** Serves plain HTTP until the party is closed, and returns the port. */
  async listen(fetch: FetchHandler, wanted: number, host = "127.0.0.1"): Promise<number> {
    const port = await serve(fetch, wanted, host, this.runtime.closed);
    await this.#publishInSandbox(port);
    if (this.#sandbox) await this.#awaitWalk();
    // The proxy in front may not be ready yet.
    else void this.#walk.renew({ tentative: true });
    return port;
  }

  /** Hands over from the first signer's key to the second's, and gives the new key document. */
  async rotateKey(signers: [Signer, Signer], unfinished: () => Promise<Unfinished>, options: RotateOptions) {
    const document = await this.#key.rotate(signers, await this.#adoptServedChain(), unfinished, options);
    await this.#publishInSandbox();
    return document;
  }

  /** A static host keeps the key's history when the ledger is lost. Gives the served key, if it can be fetched. */
  async #adoptServedChain(): Promise<string | undefined> {
    const document = await this.#reader
      .keyDocument(this.domain, this.#origin + PATHS.key, this.runtime.closed)
      .catch(() => undefined);
    if (document?.succession) await this.#key.adopt(document.succession);
    return document?.public_key_ed25519_b64;
  }

  async #awaitWalk(): Promise<void> {
    await unlessAborted(this.#walk.renew(), AbortSignal.timeout(WALK_SECONDS * 1000)).catch(() => {});
  }

  async #version(): Promise<Version> {
    if (this.identity.conduct) return { conduct: this.identity.conduct, measurer: undefined };
    const { conduct = this.#noHistory, measurer } = await this.#walk.presented();
    return { conduct, measurer };
  }

  #declarationWith({ conduct, measurer }: Version): ConductDeclaration | undefined {
    const { domain, recorder, conduct: given, walkable } = this.identity;
    const newestWalk =
      conduct === this.#noHistory
        ? `https://${measurer ?? recorder}/conduct/${domain}`
        : conduct.url.replace(`/${conduct.sha256}`, "");
    const conduct_record = given?.url ?? newestWalk;
    return walkable && { ...walkable, measured_endpoints: [this.endpoint], conduct_record };
  }

  /** A party may be unable to reach its own public address. If others cannot either, they will say so. */
  async #onDomain(own: Profile, pinnedCard?: string): Promise<Profile> {
    if (performance.now() < this.#unreachableUntil) return own;
    const found = await this.#reader.profile(this.domain, this.runtime.closed, pinnedCard).catch((error) => {
      if (error instanceof Unreachable)
        this.#unreachableUntil = performance.now() + UNREACHABLE_SECONDS * 1000;
      return own;
    });
    if (found.publicKey === this.publicKey) return found;
    throw new InputError(
      "wrong_key",
      `${this.domain} serves another key than this party's, so nobody would accept its signature.`,
    );
  }

  readonly #recentlyOnDomain = memoize((own: Profile) => this.#onDomain(own), {
    key: ({ card }) => card.sha256,
    seconds: 1,
    max: 4,
  });

  readonly #profileWith = memoize(
    async (version: Version): Promise<Profile> => {
      const { shared, now } = this.runtime;
      const { domain, recorders } = this;
      const declaration = this.#declarationWith(version);
      const content = { ...version, domain, keyUrl: this.#origin + PATHS.key, recorders, declaration };
      const profile = this.#profileOf(
        await this.#signed(agentCard(content, this.identity.card)),
        version.conduct,
      );
      const { url, bytes, measuredBy } = version.conduct;
      const earlier = {
        used_at: now().getTime(),
        card: fromUtf8(profile.card.bytes),
        conduct: { url, base64: toBase64(bytes), measuredBy },
      };
      await shared.update(`card ${profile.card.sha256}`, () => JSON.stringify(earlier));
      return profile;
    },
    {
      key: ({ conduct, measurer }) =>
        `${conduct.sha256} ${measurer} ${Math.floor(this.runtime.now().getTime() / DAY_MS)}`,
      max: 4,
    },
  );

  /** Some algorithms give a new signature each time, so all processes serve the first that was made with this key. */
  async #signed(card: OwnCard): Promise<Uint8Array> {
    const { signCard } = this.identity;
    if (!signCard) return jsonBytes(card);
    // The SDK's signer reads a card in its JSON form too.
    const { signatures } = await signCard(structuredClone(card) as unknown as AgentCard);
    const signers = signatures.map((each) => ({ ...each, signature: undefined }));
    const name = `card signatures ${sha256Hex(JSON.stringify([card, signers]))}`;
    const first = await this.runtime.shared.update(name, (old) => old ?? JSON.stringify(signatures));
    return jsonBytes({ ...card, signatures: JSON.parse(first) });
  }

  #profileOf(card: Uint8Array, conduct: Profile["conduct"]): Profile {
    const { domain, publicKey, recorders } = this;
    const keyUrl = this.#origin + PATHS.key;
    return {
      domain,
      publicKey,
      recorders,
      keyUrl,
      card: pinnedFile(this.#origin + PATHS.card, card),
      conduct,
    };
  }

  async #publishInSandbox(port?: number): Promise<void> {
    if (!this.#sandbox) return;
    const { card, conduct } = await this.served();
    const documents = {
      [PATHS.key]: await this.keyDocument(),
      [PATHS.card]: card.bytes,
      [PATHS.conduct]: conduct.bytes,
    };
    await publishInSandbox(`${this.#sandbox}/${this.domain}`, documents, port);
  }
}

function noHistoryOf(domain: string): Profile["conduct"] {
  const note = jsonBytes({
    schema: "chirograph-no-history-v1",
    subject_domain: domain,
    statement:
      "This party has no history: nobody else has measured its conduct. It wrote this record itself.",
  });
  return { ...pinnedFile(`https://${domain}${PATHS.conduct}`, note), measuredBy: domain };
}

const jsonBytes = (value: object) => toUtf8(`${JSON.stringify(value, null, 2)}\n`);
