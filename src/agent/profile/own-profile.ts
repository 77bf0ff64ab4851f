// A party's own documents. What its options do not fix is kept in the ledger, so every process serves the same bytes.
import type { AgentCard } from "@a2a-js/sdk";
import type { Signer } from "../../core/base/ed25519.js";
import { fromBase64, fromUtf8, toBase64, toUtf8 } from "../../core/base/encoding.js";
import { InputError } from "../../core/base/errors.js";
import { memoize } from "../../core/base/memoize.js";
import { sha256Hex } from "../../core/base/platform.js";
import { Unreachable } from "../../net/unreachable.js";
import type { PartyBase } from "../context.js";
import { badOption } from "../options.js";
import { unlessAborted } from "../waiting.js";
import { agentCard, type ConductDeclaration, endpointAmong, type OwnCard } from "./card.js";
import { Counterparties } from "./counterparties.js";
import { OwnKey, type RotateOptions } from "./own-key.js";
import { OwnWalk } from "./own-walk.js";
import { PATHS, type Profile, pinnedFile } from "./profile.js";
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

/** A card that this party has served, as the ledger keeps it. */
interface UsedCard {
  used_at: number;
  card: string;
  conduct: { url: string; base64: string; measuredBy: string };
}

/** What differs between the cards that one process serves. */
interface Version {
  conduct: Profile["conduct"];
  measurer: string | undefined;
}

export class OwnProfile {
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

  private constructor(private readonly party: PartyBase) {
    const { domain, card, environment, dialler, closed } = party;
    this.#origin = `https://${domain}`;
    this.endpoint = endpointAmong(card?.supportedInterfaces)?.url ?? this.#origin + PATHS.endpoint;
    this.#sandbox = domain.endsWith(".example") ? environment.CHIROGRAPH_SANDBOX : undefined;
    this.#reader = new Counterparties(dialler, closed);
    this.#key = new OwnKey(party);
    this.#walk = new OwnWalk(party, this.#key, () => this.#publishInSandbox());
    this.#noHistory = noHistoryOf(domain);
  }

  static async open(party: PartyBase): Promise<OwnProfile> {
    const own = new OwnProfile(party);
    const { card, signCard, succession, emit } = party;
    if (!signCard && [card?.signatures ?? []].flat().length > 0) {
      const message =
        "The card's signatures were left out, because they do not cover the party's extension. Give signCard to sign the finished card.";
      emit({ type: "problem", message });
    }
    const broken = succession !== undefined && (await own.#key.adopt(succession));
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
    return this.party.walkable && this.#declarationWith(await this.#version());
  }

  /**
   * A request for the card shows that this party serves its own documents, so it gets a walk if one is due. Another
   * party is kept waiting for that. Anyone else may be a walker, who must see the same card twice.
   */
  async noteCardRequest(isFromParty: boolean): Promise<void> {
    if (isFromParty) return this.#awaitWalk();
    this.#renewalTimer ??= setTimeout(() => {
      this.#renewalTimer = undefined;
      if (!this.party.closed.aborted) void this.#walk.renew();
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
    const { ledger, now } = this.party;
    const used: UsedCard | null = JSON.parse((await ledger.shared.read(`card ${cardSha256}`)) ?? "null");
    if (!used || now().getTime() - used.used_at > HONOURED_MS) return undefined;
    const { url, base64, measuredBy } = used.conduct;
    return this.#profileOf(toUtf8(used.card), { ...pinnedFile(url, fromBase64(base64)), measuredBy });
  }

  /** Serves plain HTTP until the party is closed, and returns the port. */
  async listen(fetch: FetchHandler, wanted: number, host = "127.0.0.1"): Promise<number> {
    const port = await serve(fetch, wanted, host, this.party.closed);
    await this.#publishInSandbox(port);
    if (this.#sandbox) await this.#awaitWalk();
    // The proxy in front may not be ready yet.
    else void this.#walk.renew({ tentative: true });
    return port;
  }

  /** Gives the new key document. `catchUp` brings the ledger up to date, for a change that waits. */
  async rotateKey(next: Signer, catchUp: () => Promise<void>, options: RotateOptions) {
    const document = await this.#key.rotate(next, await this.#adoptServedChain(), catchUp, options);
    await this.#publishInSandbox();
    return document;
  }

  /** A static host keeps the key's history when the ledger is lost. Gives the served key, if it can be fetched. */
  async #adoptServedChain(): Promise<string | undefined> {
    const document = await this.#reader
      .keyDocument(this.party.domain, this.#origin + PATHS.key, this.party.closed)
      .catch(() => undefined);
    if (document?.succession) await this.#key.adopt(document.succession);
    return document?.public_key_ed25519_b64;
  }

  async #awaitWalk(): Promise<void> {
    await unlessAborted(this.#walk.renew(), AbortSignal.timeout(WALK_SECONDS * 1000)).catch(() => {});
  }

  async #version(): Promise<Version> {
    if (this.party.conduct) return { conduct: this.party.conduct, measurer: undefined };
    const { conduct = this.#noHistory, measurer } = await this.#walk.presented();
    return { conduct, measurer };
  }

  #declarationWith({ conduct, measurer }: Version): ConductDeclaration | undefined {
    const { domain, recorder, conduct: given, walkable } = this.party;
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
    const found = await this.#reader
      .profile(this.party.domain, this.party.closed, pinnedCard)
      .catch((error) => {
        if (error instanceof Unreachable)
          this.#unreachableUntil = performance.now() + UNREACHABLE_SECONDS * 1000;
        return own;
      });
    if (found.publicKey === this.party.signer.publicKey) return found;
    throw new InputError(
      "wrong_key",
      `${this.party.domain} serves another key than this party's, so nobody would accept its signature.`,
    );
  }

  readonly #recentlyOnDomain = memoize((own: Profile) => this.#onDomain(own), {
    key: ({ card }) => card.sha256,
    seconds: 1,
    max: 4,
  });

  readonly #profileWith = memoize(
    async (version: Version): Promise<Profile> => {
      const { domain, recorder, card, ledger, now } = this.party;
      const declaration = this.#declarationWith(version);
      const content = {
        ...version,
        domain,
        keyUrl: this.#origin + PATHS.key,
        recorders: [recorder],
        declaration,
      };
      const profile = this.#profileOf(await this.#signed(agentCard(content, card)), version.conduct);
      const { url, bytes, measuredBy } = version.conduct;
      const used: UsedCard = {
        used_at: now().getTime(),
        card: fromUtf8(profile.card.bytes),
        conduct: { url, base64: toBase64(bytes), measuredBy },
      };
      await ledger.shared.update(`card ${profile.card.sha256}`, () => JSON.stringify(used));
      return profile;
    },
    {
      key: ({ conduct, measurer }) =>
        `${conduct.sha256} ${measurer} ${Math.floor(this.party.now().getTime() / DAY_MS)}`,
      max: 4,
    },
  );

  /** Some algorithms give a new signature each time, so all processes serve the first that was made with this key. */
  async #signed(card: OwnCard): Promise<Uint8Array> {
    const { signCard } = this.party;
    if (!signCard) return jsonBytes(card);
    // The SDK's signer reads a card in its JSON form too.
    const { signatures } = await signCard(structuredClone(card) as unknown as AgentCard);
    const signers = signatures.map((each) => ({ ...each, signature: undefined }));
    const name = `card signatures ${sha256Hex(JSON.stringify([card, signers]))}`;
    const first = await this.party.ledger.shared.update(name, (old) => old ?? JSON.stringify(signatures));
    return jsonBytes({ ...card, signatures: JSON.parse(first) });
  }

  #profileOf(bytes: Uint8Array, conduct: Profile["conduct"]): Profile {
    const { domain, signer, recorder } = this.party;
    const [keyUrl, card] = [this.#origin + PATHS.key, pinnedFile(this.#origin + PATHS.card, bytes)];
    return { domain, keyUrl, publicKey: signer.publicKey, card, conduct, recorders: [recorder] };
  }

  async #publishInSandbox(port?: number): Promise<void> {
    if (!this.#sandbox) return;
    const { card, conduct } = await this.served();
    const documents = {
      [PATHS.key]: await this.keyDocument(),
      [PATHS.card]: card.bytes,
      [PATHS.conduct]: conduct.bytes,
    };
    await publishInSandbox(`${this.#sandbox}/${this.party.domain}`, documents, port);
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
