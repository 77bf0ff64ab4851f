import { once } from "node:events";
import { connect } from "node:net";
import { Hono } from "hono";
import { expect, test } from "vitest";
import { listen } from "../../../src/server/http/server.js";
import { LOAD } from "../../../src/server/intake/limits.js";
import { limitsForTest } from "../../support/limits.js";
import { forTest } from "../../support/world.js";

const CROWD = 100;

/** How many connections had been accepted when the first request of a crowd was served. */
async function acceptedAtFirstAnswer() {
  const accepted = [];
  const app = new Hono().get("/", async ({ env, text }) => {
    accepted.push(await new Promise((done) => env.incoming.socket.server.getConnections((_, n) => done(n))));
    return text("ok");
  });
  const { url } = await forTest(listen("127.0.0.1", 0, () => app));
  const sockets = Array.from({ length: CROWD }, () => connect(new URL(url).port, "127.0.0.1"));
  for (const socket of sockets) socket.write("GET / HTTP/1.1\r\nhost: test\r\n\r\n");
  await Promise.all(sockets.map((socket) => once(socket, "data")));
  for (const socket of sockets) socket.destroy();
  return accepted[0];
}

test("connections that wait are accepted before more requests are served", async () => {
  limitsForTest(LOAD, { acceptingMs: 60_000 });
  expect(await acceptedAtFirstAnswer()).toBe(CROWD);
});
