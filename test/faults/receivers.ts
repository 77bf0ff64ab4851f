import { randomUUID } from "node:crypto";
import { Webhook } from "standardwebhooks";

/** Webhook receivers on the sandbox's hosts. A delivery counts only once it has been answered with a 204. */
export class Receivers {
  fault;
  #subscriptions = [];

  constructor(keyHost) {
    this.keyHost = keyHost;
  }

  /** `subscribe` takes a URL on `host`, and gives its secret. */
  async add(host, address, subscribe) {
    const [url, taken] = [`https://${host}/hooks/${randomUUID()}`, []];
    this.keyHost.routes.set(url, ({ headers }, response, body) => {
      if (this.fault === "hang") return;
      if (this.fault !== "fail") taken.push({ headers, body: body.toString() });
      response.writeHead(this.fault ? 500 : 204).end();
    });
    this.#subscriptions.push({ address, taken, secret: await subscribe(url) });
  }

  get count() {
    return this.#subscriptions.length;
  }

  /** The records of whose block no correctly signed delivery has told. */
  unanswered() {
    const isHeard = ({ address, taken, secret }) =>
      taken.some(({ headers, body }) => {
        // Not `verify`, which refuses a delivery that is minutes old.
        const sentAt = new Date(headers["webhook-timestamp"] * 1000);
        const { type, data } = JSON.parse(body);
        return (
          headers["webhook-signature"] === new Webhook(secret).sign(headers["webhook-id"], sentAt, body) &&
          type === "agreement.anchored" &&
          data.canonical_sha256 === address
        );
      });
    return this.#subscriptions.filter((each) => !isHeard(each)).map(({ address }) => address);
  }
}
