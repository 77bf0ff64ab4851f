// A party's own documents. What its options do not fix is kept in the ledger, so every process serves the same bytes.
import type { AgentCard } from "@a2a-js/sdk";
import * as v from "valibot";
import { fromBase64, fromUtf8, toBase64, toUtf8 } from "../../core/base/encoding.js";
import { InputError } from "../../core/base/errors.js";
import { memoize } from "../../core/base/memoize.js";
import { sha256Hex } from "../../core/base/platform.js";
import { keyDocument } from "../../core/records/agreement/key-set.js";
import type { Dialler } from "../../net/dialler.js";
import type { Environment } from "../../net/settings.js";
import type { ConductDeclaration } from "../a2a/conduct-extension.js";
import { agentCard, endpointAmong, type OwnCard } from "./card.js";
import { Counterparties } from "./counterparties.js";
import type { Identity as OwnIdentity } from "./identity.js";
import { PATHS, type Profile, pinnedFile } from "./profile.js";
import { unlessAborted } from "./shared-get.js";
import { type FetchHandler, publishInSandbox, serve } from "./web.js";

/** Named texts that all processes on one ledger share. `update` is one transaction, and gives the new text. */
export interface SharedValues {
  read(name: string): Promise<string | undefined>;
  update(name: string, change: (old: string | undefined) => string): Promise<string>;
}

export interface ProfileSurroundings {
  shared: SharedValues;
  dialler: Dialler;
  environment: Environment;
  now: () => Date;
  closed: AbortSignal;
  /** Tells the application of a problem that stops no deal. */
  report(message: string): void;
}

const DAY_SECONDS = 86_400;
/** An offer stays open for at most 30 days, and a card's last use is written down only once a day. */
const HONOURED_MS = 32 * DAY_SECONDS * 1000;
const SELF_CHECK_SECONDS = 60;

const EarlierShape = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({
    used_at: v.number(),
    card: v.string(),
    conduct: v.object({ url: v.string(), base64: v.string(), measuredBy: v.string() }),
  }),
);

export class OwnProfile {
  readonly domain: string;
  readonly publicKey: string;
  readonly recorders: string[];
  /** The path at which the card says that proposals are taken. */
  readonly endpointPath: string;
  /** What the card says under conduct-v1, if the application gave a declaration. */
  readonly declaration: ConductDeclaration | undefined;
  readonly #origin: string;
  readonly #sandbox: string | undefined;
  readonly #reader: Counterparties;

  private constructor(
    private readonly identity: OwnIdentity,
    private readonly surroundings: ProfileSurroundings,
  ) {
    const { domain, publicKey, recorder, card, conduct, walkable } = identity;
    this.domain = domain;
    this.publicKey = publicKey;
    this.recorders = [recorder];
    this.#origin = `https://${domain}`;
    const endpoint = endpointAmong(card?.supportedInterfaces)?.url ?? this.#origin + PATHS.endpoint;
    this.endpointPath = URL.parse(endpoint)?.pathname ?? PATHS.endpoint;
    this.declaration = walkable && {
      ...walkable,
      measured_endpoints: [endpoint],
      conduct_record: conduct?.url ?? `https://${recorder}/conduct/${domain}`,
    };
    this.#sandbox = domain.endsWith(".example") ? surroundings.environment.CHIROGRAPH_SANDBOX : undefined;
    this.#reader = new Counterparties(surroundings.dialler, surroundings.closed);
  }

  static async open(identity: OwnIdentity, surroundings: ProfileSurroundings): Promise<OwnProfile> {
    const own = new OwnProfile(identity, surroundings);
    if (!identity.signCard && [identity.card?.signatures ?? []].flat().length > 0)
      surroundings.report(
        "The card's signatures were left out, because they do not cover the party's extension. Give signCard to sign the finished card.",
      );
    await own.#publishInSandbox();
    return own;
  }

  /** What this process answers with when it is asked for the party's documents. */
  async served(): Promise<Profile> {
    return this.#versionWith(this.identity.conduct ?? this.#noHistory());
  }

  async keyDocument(): Promise<Uint8Array> {
    return jsonBytes(keyDocument(this.publicKey));
  }

  /** What a new record must pin: whatever the domain really serves, which may be a static copy or another machine's. */
  async current(signal: AbortSignal): Promise<Profile> {
    return unlessAborted(this.#onDomain(await this.served()), signal);
  }

  /** What to compare a received record with: the card that it pins if that is honoured, and otherwise the current one. */
  async pinned(cardSha256: string): Promise<Profile> {
    const served = await this.served();
    if (served.card.sha256 === cardSha256) return served;
    return (await this.earlier(cardSha256)) ?? this.#onDomain(served);
  }

  /** A card that this party used recently enough for an offer that pins it to be open. */
  async earlier(cardSha256: string): Promise<Profile | undefined> {
    const { shared, now } = this.surroundings;
    const { success, output } = v.safeParse(EarlierShape, await shared.read(`card ${cardSha256}`));
    if (!success || now().getTime() - output.used_at > HONOURED_MS) return undefined;
    const { url, base64, measuredBy } = output.conduct;
    return this.#profileOf(toUtf8(output.card), { ...pinnedFile(url, fromBase64(base64)), measuredBy });
  }

  /** Serves plain HTTP until the party is closed, and returns the port. */
  async listen(fetch: FetchHandler, wanted: number, host = "127.0.0.1"): Promise<number> {
    const port = await serve(fetch, wanted, host, this.surroundings.closed);
    await this.#publishInSandbox(port);
    return port;
  }

  readonly #onDomain = memoize(
    async (own: Profile): Promise<Profile> => {
      // A party may be unable to reach its own public address. If others cannot either, they will say so.
      const found = await this.#reader.profile(this.domain, this.surroundings.closed).catch(() => own);
      if (found.publicKey === this.publicKey) return found;
      throw new InputError(
        "wrong_key",
        `${this.domain} serves another key than this party's, so nobody would accept its signature.`,
      );
    },
    { key: ({ card }) => card.sha256, seconds: SELF_CHECK_SECONDS, max: 4 },
  );

  readonly #versionWith = memoize(
    async (conduct: Profile["conduct"]): Promise<Profile> => {
      const { shared, now } = this.surroundings;
      const { domain, recorders, declaration } = this;
      const content = {
        domain,
        keyUrl: this.#origin + PATHS.key,
        conduct,
        recorders,
        measurers: [],
        declaration,
      };
      const profile = this.#profileOf(await this.#signed(agentCard(content, this.identity.card)), conduct);
      const { url, bytes, measuredBy } = conduct;
      const version = {
        used_at: now().getTime(),
        card: fromUtf8(profile.card.bytes),
        conduct: { url, base64: toBase64(bytes), measuredBy },
      };
      await shared.update(`card ${profile.card.sha256}`, () => JSON.stringify(version));
      return profile;
    },
    {
      key: ({ sha256 }) => `${sha256} ${Math.floor(this.surroundings.now().getTime() / 1000 / DAY_SECONDS)}`,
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
    const first = await this.surroundings.shared.update(name, (old) => old ?? JSON.stringify(signatures));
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

  #noHistory(): Profile["conduct"] {
    const note = jsonBytes({
      schema: "chirograph-no-history-v1",
      subject_domain: this.domain,
      statement:
        "This party has no history: nobody else has measured its conduct. It wrote this record itself.",
    });
    return { ...pinnedFile(this.#origin + PATHS.conduct, note), measuredBy: this.domain };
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

const jsonBytes = (value: object) => toUtf8(`${JSON.stringify(value, null, 2)}\n`);

export type { OwnCard };

export interface Identity {
  domain: string;
  publicKey: string;
  recorder: string;
  conduct?: { record: Uint8Array; url: string };
  card?: OwnCard;
}

export function ownProfile({ domain, publicKey, recorder, conduct: given, card }: Identity): Profile {
  const origin = `https://${domain}`;
  const note = jsonBytes({
    schema: "chirograph-no-history-v1",
    subject_domain: domain,
    statement:
      "This party has no history: nobody else has measured its conduct. It wrote this record itself.",
  });
  const file = given ? pinnedFile(given.url, given.record) : pinnedFile(origin + PATHS.conduct, note);
  const conduct = { ...file, measuredBy: new URL(file.url).hostname };
  const declared = { domain, keyUrl: origin + PATHS.key, conduct, recorders: [recorder] };
  const bytes = jsonBytes(agentCard({ ...declared, measurers: [], declaration: undefined }, card));
  return { ...declared, publicKey, card: pinnedFile(origin + PATHS.card, bytes) };
}
