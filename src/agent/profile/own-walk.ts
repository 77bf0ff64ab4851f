// Gets a measurer's walk of this party, and renews it weekly. It is kept in the ledger for all processes to present.
import * as v from "valibot";
import { ChirographClient } from "../../client/client.js";
import { messageOf } from "../../core/base/display.js";
import { InputError } from "../../core/base/errors.js";
import { memoize } from "../../core/base/memoize.js";
import { sha256Hex } from "../../core/base/platform.js";
import { readWalk, type SignedWalk, type Walk } from "../../core/conduct/walk.js";
import { retryDelay } from "../../net/retry.js";
import { type Identity, readConduct } from "./identity.js";
import type { OwnKey } from "./own-key.js";
import type { Profile, ProfileRuntime } from "./profile.js";

const WALK = "walk";
const HOUR_MS = 3_600_000;
const WEEK_MS = 7 * 24 * HOUR_MS;
const RETRIES = { firstSeconds: 60, maxSeconds: 3600 };

const StoredShape = v.pipe(
  v.optional(v.string(), "{}"),
  v.parseJson(),
  v.object({
    /** The service that the card names besides the recorder. It walks only a card that names it. */
    measurer: v.optional(v.string()),
    walk: v.optional(
      v.object({
        record: v.string(),
        url: v.string(),
        key: v.string(),
        from: v.optional(v.string()),
        renew_at: v.number(),
      }),
    ),
  }),
);
type Stored = v.InferOutput<typeof StoredShape>;

interface FetchedWalk {
  wrapper: SignedWalk;
  walk: Walk;
  /** Where the measurer publishes it. */
  url: string;
}

/** A measurer needs no token, and the recorder's must not be sent to it. */
export const measurerAt = (url: string, signal?: AbortSignal): ChirographClient =>
  new ChirographClient(url, { token: "", patienceSeconds: 0, signal });

/** Throws unless the service answers with a signed walk of this domain. */
export async function fetchWalk(
  measurer: ChirographClient,
  party: { domain: string; publicKey?: string },
): Promise<FetchedWalk> {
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
    private readonly identity: Identity,
    private readonly runtime: ProfileRuntime,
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
    if (this.identity.conduct) return;
    const { now, closed, report } = this.runtime;
    if (now().getTime() < this.#retryAt) return;
    try {
      await this.#renewOnce();
      this.#failures = 0;
    } catch (error) {
      if (tentative || closed.aborted || now().getTime() < this.#retryAt) return;
      this.#retryAt = now().getTime() + 1000 * retryDelay(this.#failures++, RETRIES);
      const { conduct } = await this.presented().catch(() => ({ conduct: undefined }));
      const instead = conduct ? "its earlier walk" : "a note that it wrote itself";
      report(
        `Could not get a walk of ${this.identity.domain}, so it presents ${instead}. ${messageOf(error)}`,
      );
    }
  }

  async #renewIfDue(): Promise<void> {
    const { domain, server, recorder, walkable, measurer: measurerUrl } = this.identity;
    const { public_key_ed25519_b64: publicKey } = await this.key.served();
    const { now, closed, report } = this.runtime;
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
      report(`In the walk that ${domain} presents, these assertions did not hold: ${failed.join(", ")}.`);
    }
  }

  async #stored(): Promise<Stored> {
    return v.parse(StoredShape, await this.runtime.shared.read(WALK));
  }

  async #store(change: Stored): Promise<void> {
    await this.runtime.shared.update(WALK, (old) =>
      JSON.stringify({ ...v.parse(StoredShape, old), ...change }),
    );
    await this.onChange();
  }
}
