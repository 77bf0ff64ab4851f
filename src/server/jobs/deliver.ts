// Sends webhooks as Standard Webhooks describes, at least once each.

import type { Logger } from "pino";
import { Webhook } from "standardwebhooks";
import type { WebhookEvent } from "../../core/api/documents.js";
import { messageOf } from "../../core/base/display.js";
import type { Dialler } from "../../net/dialler.js";
import { retryDelay } from "../../net/retry.js";
import { DELIVERY, type Deliveries, type Delivery } from "../store/webhooks.js";
import { type Job, MAX_DUE } from "./job.js";

/** Each host gets a few connections of its own, so that one which hangs holds up no other. */
export const CONNECTIONS_PER_RECEIVER = 8;
/** The wait doubles this often, which by default takes it from 30 seconds to about an hour. */
const MAX_DOUBLINGS = 7;

export function deliverJob(
  deliveries: Deliveries,
  dialler: Dialler,
  retrySeconds: number,
  logger: Logger,
): Job {
  const backoff = { firstSeconds: retrySeconds, maxSeconds: retrySeconds * 2 ** MAX_DOUBLINGS };

  /** True if the receiver took it. */
  async function attempt(delivery: Delivery, stopping?: AbortSignal): Promise<boolean> {
    const result = await send(dialler, delivery, stopping).catch(messageOf);
    const isDelivered = typeof result === "number" && result >= 200 && result < 300;
    if (isDelivered) await deliveries.remove(delivery);
    else if (result === 410) await deliveries.unsubscribe(delivery);
    else if (stopping?.aborted) await deliveries.unclaim(delivery);
    else if (delivery.isLastAttempt) {
      await deliveries.remove(delivery);
      logger.warn({ id: delivery.id, attempts: delivery.attempts + 1 }, "gave up on a webhook");
    } else await deliveries.postpone(delivery, retryDelay(delivery.attempts, backoff));
    return isDelivered;
  }

  return {
    name: "deliver",
    concurrency: 2 * MAX_DUE,

    /** An id names one of a host's connections. Every host gets its first before any gets a second. */
    async due() {
      const hosts = await deliveries.dueHosts(MAX_DUE);
      const ids = Array.from({ length: CONNECTIONS_PER_RECEIVER }, (_, connection) =>
        hosts.filter(({ count }) => count > connection).map(({ host }) => `${connection}@${host}`),
      );
      return ids.flat().slice(0, MAX_DUE);
    },

    /** Goes on until the host has nothing due, or fails. */
    async run(id, stopping) {
      const host = id.slice(id.indexOf("@") + 1);
      while (!stopping?.aborted) {
        const delivery = await deliveries.claim(host);
        if (!delivery || !(await attempt(delivery, stopping))) return;
      }
    },
  };
}

/** Gives the receiver's HTTP status. */
async function send(dialler: Dialler, delivery: Delivery, signal?: AbortSignal): Promise<number> {
  const body = JSON.stringify({
    type: `${delivery.kind}.${delivery.event}`,
    timestamp: delivery.happenedAt.toISOString(),
    data: { canonical_sha256: delivery.address, url: delivery.recordUrl },
  } satisfies WebhookEvent);
  // The id stays the same, so that a receiver can drop repeats. The signature is new, since an old one is refused.
  const id = `msg_${delivery.id}`;
  const now = new Date();
  const headers = {
    "content-type": "application/json",
    "webhook-id": id,
    "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
    "webhook-signature": new Webhook(delivery.secret).sign(id, now, body),
  };
  const options = { method: "POST", headers, body, limit: 0, seconds: DELIVERY.seconds, signal };
  return (await dialler.request(delivery.url, options)).status;
}
