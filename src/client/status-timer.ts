import { setTimeout as sleep } from "node:timers/promises";
import type { SubscriptionDocument } from "../core/api/documents.js";
import type { WebhookReceiver } from "./webhook-receiver.js";

const POLL_SECONDS = { first: 0.2, growth: 1.2, longest: 30 };
/** A delivery can be lost, so even a subscriber looks now and then. */
const SUBSCRIBED_POLL_SECONDS = 600;

/** Says when to look at a record's status again: at growing intervals, or when a webhook comes. */
export class StatusTimer {
  seconds = POLL_SECONDS.first;
  #isSubscribed = false;
  #delivered = new AbortController();
  #stopListening: (() => void) | undefined;

  constructor(private readonly signal: AbortSignal | undefined) {}

  get isListening(): boolean {
    return this.#stopListening !== undefined;
  }

  /** If there is no subscription, or the service did not confirm it, polling goes on as before. */
  async listen(
    receiver: WebhookReceiver,
    address: string,
    subscribing: Promise<SubscriptionDocument | undefined>,
  ): Promise<void> {
    const secret = subscribing.then((subscription) => subscription?.secret);
    this.#stopListening = receiver.listen(address, { secret, onDelivery: () => this.#delivered.abort() });
    this.#isSubscribed = (await subscribing)?.confirmed === true;
  }

  /** After a look that failed, the next comes soon, since its webhook may be spent. */
  async wait({ hasFailed }: { hasFailed: boolean }): Promise<void> {
    const seconds = this.#isSubscribed && !hasFailed ? SUBSCRIBED_POLL_SECONDS : this.seconds;
    const signal = AbortSignal.any([this.#delivered.signal, ...(this.signal ? [this.signal] : [])]);
    await sleep(seconds * 1000, undefined, { signal }).catch((error) => {
      if (this.signal?.aborted) throw error;
    });
    this.#delivered = new AbortController();
    this.seconds = Math.min(this.seconds * POLL_SECONDS.growth, POLL_SECONDS.longest);
  }

  stop(): void {
    this.#stopListening?.();
  }
}
