import { Webhook } from "standardwebhooks";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { appendEvent, issueReceipt } from "../../../src/index.js";
import { sampleReceipt } from "../../../src/sandbox/samples.js";
import { CONNECTIONS_PER_RECEIVER } from "../../../src/server/jobs/deliver.js";
import { DELIVERY } from "../../../src/server/store/webhooks.js";
import { passTime } from "../../support/clock.js";
import { tally } from "../../support/http.js";
import { limitsForFile } from "../../support/limits.js";
import { until } from "../../support/waiting.js";
import { receiverOn, subscribe } from "../../support/webhooks.js";
import { BACKENDS, startWorld } from "../../support/world.js";

// A receiver that hangs is ended by the test, however slow the machine is.
limitsForFile(DELIVERY, { seconds: 3600 });

describe.each(BACKENDS)("on %s", (backend) => {
  let world;
  beforeAll(async () => {
    world = await startWorld({ backend, workers: false, env: { RETRY_SECONDS: "100" } });
  });
  afterAll(() => world.close());

  const file = async (text, kind = "agreement") =>
    (await world.post(text ?? (await world.agreement()), `/${kind}`)).json;
  const deliverAfter = async (seconds) => {
    await passTime(world, seconds);
    await world.work("deliver");
  };
  const outbox = async () => (await world.sql`select from deliveries`).length;

  test("a subscriber hears of the block once, whether it came before it or after", async () => {
    const [early, late] = ["buyer.example", "hooks.seller.example"].map((host) =>
      receiverOn(world.sandbox, host),
    );
    const { url, canonical_sha256 } = await file();
    const first = await subscribe(url, early.url);
    await world.work("deliver");
    expect([first.status, early.received]).toEqual([201, []]);

    await world.anchorAll();
    const second = await subscribe(url, late.url);
    await world.work("deliver", "deliver");
    for (const [{ received }, { json }] of [
      [early, first],
      [late, second],
    ])
      expect(received.map(({ body, headers }) => new Webhook(json.secret).verify(body, headers))).toEqual([
        {
          type: "agreement.anchored",
          timestamp: expect.stringMatching(/^20.*Z$/),
          data: { canonical_sha256, url },
        },
      ]);
    expect(() =>
      new Webhook(first.json.secret).verify(late.received[0].body, late.received[0].headers),
    ).toThrow();
    expect(await outbox()).toBe(0);
  });

  test("a receipt's subscribers hear of versions that extend it or contradict it", async () => {
    const merchant = world.sandbox.merchant("shop.example");
    const add = (text, verb) => appendEvent(text, { type: `commitment.${verb}` }, merchant);
    const charged = await add(await issueReceipt(sampleReceipt(merchant), merchant), "charged");
    const reserved = await add(charged, "reserved");
    const watch = async (text) => {
      const receiver = receiverOn(world.sandbox, "shop.example");
      await subscribe((await file(text, "receipt")).url, receiver.url);
      return async () => {
        await world.work("deliver");
        return receiver
          .events()
          .map(({ type }) => type)
          .sort();
      };
    };

    const ofReserved = await watch(reserved);
    const ofCharged = await watch(charged);
    expect([await ofReserved(), await ofCharged()]).toEqual([[], ["receipt.superseded"]]);
    const ofRedeemed = await watch(await add(reserved, "redeemed"));
    const released = await add(reserved, "released");
    await file(released, "receipt");
    const ofReleased = await watch(released);
    await world.anchorAll();
    expect([await ofReserved(), await ofRedeemed(), await ofReleased()]).toEqual([
      ["receipt.anchored", "receipt.superseded", "receipt.superseded"],
      ["receipt.anchored", "receipt.contradicted"],
      ["receipt.anchored", "receipt.contradicted"],
    ]);
  });

  // Those two show that each event's transaction works on the embedded database's one connection.
  if (backend !== BACKENDS.at(-1)) return;

  test("subscriptions that race with their event are each told of it once", async () => {
    const receiver = receiverOn(world.sandbox, "buyer.example");
    const filed = await Promise.all(Array.from({ length: 10 }, () => file()));
    await world.work("seal", "stamp");
    world.sandbox.mine();
    await world.hurry();
    const fourTimes = async ({ url }) => {
      for (let i = 0; i < 4; i++) await subscribe(url, receiver.url);
    };
    await Promise.all([...filed.map(fourTimes), world.work("upgrade")]);
    await world.work("deliver");
    expect(Object.values(tally(receiver.events().map(({ data }) => data.url)))).toEqual(Array(10).fill(4));
  });

  test("the URL must be https on a party's domain, and a record has at most four", async () => {
    const { url } = await file();
    for (const hook of [
      "http://buyer.example/hook",
      "https://stranger.example/hook",
      "https://notbuyer.example/hook",
      "https://buyer.example.stranger.example/",
      "https://buyer.example@stranger.example/",
      "https://stranger.example\\.buyer.example/",
      "https://stranger.example#.buyer.example",
      "https://user:secret@buyer.example/",
      `https://buyer.example/${"x".repeat(2048)}`,
      "buyer.example",
    ])
      expect([hook, (await subscribe(url, hook)).json.error]).toEqual([hook, "bad_url"]);
    expect((await subscribe(url, 7)).status).toBe(400);
    expect(
      (await subscribe(`${world.url}/agreement/${"0".repeat(64)}`, "https://buyer.example/")).status,
    ).toBe(404);

    const receiver = receiverOn(world.sandbox, "buyer.example");
    const answers = await Promise.all(
      Array.from({ length: 6 }, () => subscribe(url, receiver.url.replace("buyer", "Buyer"))),
    );
    expect(tally(answers.map(({ status, json }) => json.error ?? status))).toEqual({
      201: 4,
      too_many_subscriptions: 2,
    });
    await world.anchorAll();
    await world.work("deliver");
    expect(receiver.received).toHaveLength(4);
  });

  test("a private record's address does not tell who its parties are", async () => {
    const { url, report } = await file(await world.agreement({ publication: "private" }));
    const receivers = ["buyer.example", "stranger.example"].map((host) => receiverOn(world.sandbox, host));
    for (const receiver of receivers)
      expect(await subscribe(url, receiver.url)).toMatchObject({
        status: 201,
        json: {
          confirmed: false,
          secret: expect.stringMatching(/^whsec_.{44}$/),
          why: expect.not.stringContaining("example"),
        },
      });
    const asHolder = (hook) => subscribe(url, hook, { "chirograph-holder": report.signing_sha256 });
    expect([
      (await asHolder(receivers[0].url)).json.confirmed,
      (await asHolder(receivers[1].url)).status,
    ]).toEqual([true, 422]);
    await world.anchorAll();
    await world.work("deliver");
    expect(receivers.map(({ received }) => received.length)).toEqual([2, 0]);
  });

  test("a failed delivery keeps its id, waits twice as long each time, and is given up after three days", async () => {
    const receiver = receiverOn(world.sandbox, "buyer.example");
    await subscribe((await file()).url, receiver.url);
    await world.anchorAll();
    const attemptsAfter = async (seconds, status) => {
      receiver.answer = (response) => response.writeHead(status, { location: receiver.url }).end();
      await deliverAfter(seconds);
      return receiver.received.length;
    };
    expect([
      await attemptsAfter(0, 500),
      await attemptsAfter(50, 500),
      await attemptsAfter(50, 307),
      await attemptsAfter(150, 404),
      await attemptsAfter(50, 404),
      // The clock is set back by a year.
      await attemptsAfter(-365 * 86_400, 404).then(() => attemptsAfter(0, 404)),
      await attemptsAfter(2 * 86_400, 404),
      await outbox(),
      await attemptsAfter(86_400, 404),
      await outbox(),
    ]).toEqual([1, 1, 2, 2, 3, 4, 5, 1, 6, 0]);
    expect(new Set(receiver.received.map(({ headers }) => headers["webhook-id"])).size).toBe(1);
    await passTime(world, 365 * 86_400);
  });

  test("a receiver that answers 410 is unsubscribed", async () => {
    const receiver = receiverOn(world.sandbox, "buyer.example");
    receiver.answer = (response) => response.writeHead(410).end();
    await subscribe((await file()).url, receiver.url);
    await world.anchorAll();
    await deliverAfter(0);
    expect([receiver.received.length, await outbox()]).toEqual([1, 0]);
    expect(await world.sql`select from subscriptions where url = ${receiver.url}`).toHaveLength(0);
  });

  test("a receiver that hangs takes a few connections, and delays nobody else", async () => {
    const [dead, alive] = ["seller.example", "buyer.example"].map((host) => receiverOn(world.sandbox, host));
    const hanging = [];
    dead.answer = (response) => hanging.push(response);
    const filed = await Promise.all(Array.from({ length: 5 }, () => file()));
    for (const { url } of filed) for (const hook of [dead, dead, dead, alive]) await subscribe(url, hook.url);
    await world.anchorAll();

    const working = world.work("deliver");
    await until(() => alive.received.length === 5 && hanging.length === CONNECTIONS_PER_RECEIVER);
    dead.answer = (response) => response.end();
    for (const response of hanging) response.end();
    await working;
    expect([hanging.length, dead.received.length, await outbox()]).toEqual([CONNECTIONS_PER_RECEIVER, 15, 0]);
  });
});
