import { Webhook } from "standardwebhooks";
import { expect, test } from "vitest";
import { passTime } from "../support/clock.js";
import { callsTo } from "../support/http.js";
import { serveForTest } from "../support/machines.js";
import { until } from "../support/waiting.js";
import { receiverOn, subscribe } from "../support/webhooks.js";
import { BACKENDS, siteForTest, worldForTest } from "../support/world.js";

test.each(BACKENDS)(
  "on %s, a receiver hears of the block across a kill -9 of the worker",
  async (backend) => {
    // The embedded database serves one process, which is then the worker too.
    const isAlone = backend === "embedded";
    const site = await (isAlone ? siteForTest({ backend }) : worldForTest({ backend, workers: false }));
    const worker = site.spawn([isAlone ? "serve" : "worker"]);
    const workerUrl = await worker.ready;
    const { post } = callsTo(site.url ?? workerUrl);

    const { json: status } = await post(await site.agreement(), "/agreement", { prefer: "wait=10" });
    const receiver = receiverOn(site.sandbox, "seller.example");
    const { secret } = (await subscribe(status.url, receiver.url)).json;
    // The worker dies while it waits for the answer, so it never learns whether the receiver got the webhook.
    receiver.answer = () => void worker.stop("SIGKILL");
    await until(() => {
      site.sandbox.mine();
      return receiver.received.length > 0;
    });
    await worker.stop("SIGKILL");

    receiver.answer = (response) => response.end();
    const { database } = await serveForTest(site, { REDIS_URL: "" });
    // The dead worker's claim on the delivery runs out. This may lose a deadlock to a job, and is then tried again.
    await until(() => passTime(database, 60).then(() => true));
    await until(() => receiver.received.length > 1);
    const [first, second] = receiver.received;
    expect(new Webhook(secret).verify(second.body, second.headers)).toMatchObject({
      type: "agreement.anchored",
      data: { canonical_sha256: status.canonical_sha256, url: status.url },
    });
    expect(second.headers["webhook-id"]).toBe(first.headers["webhook-id"]);
  },
);
