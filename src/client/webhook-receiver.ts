import { Webhook } from "standardwebhooks";
import { readUpTo } from "../net/request.js";

/** A delivery holds a type, a time, an address and a URL. */
const MAX_DELIVERY_BYTES = 8 * 1024;

interface Listener {
  /** Undefined if subscribing failed. */
  secret: Promise<string | undefined>;
  onDelivery(): void;
}

/** Takes a service's webhooks for `waitForProof`. A delivery is never believed: it only prompts a new look at the status. */
export class WebhookReceiver {
  readonly #listeners = new Map<string, Set<Listener>>();

  /** `url` is where you serve `fetch`: https, on the domain of one of the record's parties. */
  constructor(readonly url: string) {}

  /** A standard `fetch` handler. */
  readonly fetch = async (request: Request): Promise<Response> => {
    const stream = request.method === "POST" ? request.body : null;
    const body = stream ? (await readUpTo(stream, MAX_DELIVERY_BYTES))?.toString() : undefined;
    const [, address] = /"canonical_sha256"\s*:\s*"([0-9a-f]{64})"/.exec(body ?? "") ?? [];
    if (body === undefined || address === undefined) return new Response(null, { status: 400 });
    const listeners = this.#listeners.get(address);
    // Nobody is waiting any more, and 410 asks the sender to stop (Standard Webhooks, "Delivery success and failure").
    if (!listeners) return new Response(null, { status: 410 });
    for (const { secret, onDelivery } of listeners) {
      if (!isSigned(body, request.headers, await secret)) continue;
      onDelivery();
      return new Response(null, { status: 204 });
    }
    return new Response(null, { status: 401 });
  };

  /** For the client. A delivery can arrive before the secret does. Gives a function that ends the listening. */
  listen(address: string, listener: Listener): () => void {
    const listeners = this.#listeners.get(address) ?? new Set();
    this.#listeners.set(address, listeners.add(listener));
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.#listeners.delete(address);
    };
  }
}

function isSigned(body: string, headers: Headers, secret: string | undefined): boolean {
  try {
    return secret !== undefined && Boolean(new Webhook(secret).verify(body, Object.fromEntries(headers)));
  } catch {
    return false;
  }
}
