import { Webhook } from "standardwebhooks";
import { expect, test } from "vitest";
import { withDatabase } from "../../src/server/operator/access.js";
import { readSettings } from "../../src/server/settings.js";
import { passTime } from "../support/clock.js";
import { callsTo } from "../support/http.js";
import { serveForTest } from "../support/machines.js";
import { until } from "../support/waiting.js";
import { receiverOn, subscribe } from "../support/webhooks.js";
import { BACKENDS, siteForTest } from "../support/world.js";

test.each(BACKENDS)(
  "on %s, a receiver hears of the block across a kill -9 of the worker",
  async (backend) => {
    const site = await siteForTest({ backend });
    // The embedded database serves one process, which is then the worker too.
    const worker = site.spawn(backend === "embedded" ? ["serve"] : ["worker"]);
    const intake = backend === "embedded" ? worker : site.spawn(["serve", "--no-workers"]);
    const { post } = callsTo(await intake.ready);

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
    // The dead worker's claim on the delivery runs out.
    await withDatabase(readSettings(site.environment), (database) => passTime(database, 60));
    await serveForTest(site, { REDIS_URL: "" });
    await until(() => receiver.received.length > 1);
    const [first, second] = receiver.received;
    expect(new Webhook(secret).verify(second.body, second.headers)).toMatchObject({
      type: "agreement.anchored",
      data: { canonical_sha256: status.canonical_sha256, url: status.url },
    });
    expect(second.headers["webhook-id"]).toBe(first.headers["webhook-id"]);
  },
);
