import { ChirographClient } from "../../client/client.js";
import { messageOf } from "../../core/base/display.js";
import { InputError } from "../../core/base/errors.js";
import { memoize } from "../../core/base/memoize.js";
import { sha256Hex } from "../../core/base/platform.js";
import { readWalk } from "../../core/conduct/walk.js";
import { retryDelay } from "../../net/retry.js";
import type { PartyBase } from "../context.js";
import { readConduct } from "../options.js";
import type { OwnKey } from "./own-key.js";
import type { Profile } from "./profile.js";

const WALK = "walk";
const HOUR_MS = 3_600_000;
const WEEK_MS = 7 * 24 * HOUR_MS;
const RETRIES = { firstSeconds: 60, maxSeconds: 3600 };

interface Stored {
  /** The service that the card names besides the recorder. It walks only a card that names it. */
  measurer?: string;
  walk?: { record: string; url: string; key: string; from?: string; renew_at: number };
}

const storedIn = (text: string | undefined): Stored => JSON.parse(text ?? "{}");

/** A measurer needs no token, and the recorder's must not be sent to it. */
export const measurerAt = (url: string, signal?: AbortSignal): ChirographClient =>
  new ChirographClient(url, { token: "", patienceSeconds: 0, signal });

/** Throws unless the service answers with a signed walk of this domain. `url` is where it publishes that. */
export async function fetchWalk(measurer: ChirographClient, party: { domain: string; publicKey?: string }) {
  const wrapper = await measurer.conduct(party.domain);
  const walk = await readWalk(JSON.stringify(wrapper), { party });
  if (walk?.signature !== "valid" || walk.subject !== party.domain || !walk.measurer.domain)
    throw new InputError("mismatch", `The measurer's answer is not a signed walk of ${party.domain}.`);
  return { wrapper, walk, url: new URL(`${party.domain}/${walk.sha256}`, walk.measurer.key_url ?? "").href };
}

export class OwnWalk {
  readonly #renewOnce = memoize(() => this.#renewIfDue(), { keep: "nothing" });
  #failures = 0;
  #retryAt = 0;
  #read: { record: string; conduct: Profile["conduct"] } | undefined;

  /** `onChange` is called whenever the card has changed. */
  constructor(
    private readonly party: PartyBase,
    private readonly key: OwnKey,
    private readonly onChange: () => Promise<void>,
  ) {}

  /** What the card says about walks. One that saw another key than the domain now serves is not presented. */
  async presented(): Promise<{ measurer?: string; conduct?: Profile["conduct"] }> {
    const [{ measurer, walk }, served] = await Promise.all([this.#stored(), this.key.served()]);
    if (walk?.key !== served.public_key_ed25519_b64) return { measurer };
    if (this.#read?.record !== walk.record) this.#read = { record: walk.record, conduct: readConduct(walk) };
    return { measurer, conduct: this.#read.conduct };
  }

  /** Gets a walk if one is due, and never throws. A `tentative` attempt that fails is not reported or counted. */
  async renew({ tentative = false } = {}): Promise<void> {
    const { domain, conduct: given, now, closed, emit } = this.party;
    if (given || now().getTime() < this.#retryAt) return;
    try {
      await this.#renewOnce();
      this.#failures = 0;
    } catch (error) {
      if (tentative || closed.aborted || now().getTime() < this.#retryAt) return;
      this.#retryAt = now().getTime() + 1000 * retryDelay(this.#failures++, RETRIES);
      const { conduct } = await this.presented().catch(() => ({ conduct: undefined }));
      const instead = conduct ? "its earlier walk" : "a note that it wrote itself";
      const message = `Could not get a walk of ${domain}, so it presents ${instead}. ${messageOf(error)}`;
      emit({ type: "problem", message });
    }
  }

  async #renewIfDue(): Promise<void> {
    const { domain, server, recorder, walkable, measurer: measurerUrl, now, closed, emit } = this.party;
    const { public_key_ed25519_b64: publicKey } = await this.key.served();
    const { walk: held, measurer: named } = await this.#stored();
    // A new measurer or declaration calls for a new walk. This is a hash, since a URL may hold a password.
    const from = measurerUrl || walkable ? sha256Hex(JSON.stringify([measurerUrl, walkable])) : undefined;
    const isFresh = held?.key === publicKey && now().getTime() < held.renew_at;
    if (isFresh && (!from || held.from === from)) return;

    const client = measurerAt(measurerUrl ?? server, closed);
    const { domain: name } = await client.describe();
    if (!name) throw new InputError("not_found", "The service has no domain, so it makes no walks.");
    const measurer = name === recorder ? undefined : name;
    if (measurer !== named) await this.#store({ measurer });
    const { wrapper, walk, url } = await fetchWalk(client, { domain, publicKey });
    if (!walk.same_key)
      throw new InputError("mismatch", "The measurer did not find this party's key on its domain.");
    const hasFailed = walk.held < walk.applied;
    const renew_at = now().getTime() + (hasFailed ? HOUR_MS : WEEK_MS);
    await this.#store({ walk: { record: JSON.stringify(wrapper), url, key: publicKey, from, renew_at } });
    if (hasFailed) {
      const failed = walk.assertions.filter(({ result }) => result === false).map(({ name }) => name);
      const message = `In the walk that ${domain} presents, these assertions did not hold: ${failed.join(", ")}.`;
      emit({ type: "problem", message });
    }
  }

  async #stored(): Promise<Stored> {
    return storedIn(await this.party.ledger.shared.read(WALK));
  }

  async #store(change: Stored): Promise<void> {
    await this.party.ledger.shared.update(WALK, (old) => JSON.stringify({ ...storedIn(old), ...change }));
    await this.onChange();
  }
}
