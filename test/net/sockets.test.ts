import { once } from "node:events";
import { createServer } from "node:net";
import { beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { connectToAny } from "../../src/net/connections.js";

// Every address leads to loopback, when the test lets it.
const attempts = vi.hoisted(() => []);
vi.mock("node:net", async (original) => {
  const net = await original();
  const connect = (options) => {
    const attempt = { address: options.host };
    const lookup = (_host, _options, done) => {
      attempt.answer = () => done(null, "127.0.0.1", 4);
      attempt.refuse = () => done(new Error(`${options.host} refused`));
      attempts.push(attempt);
    };
    attempt.socket = net.connect({ ...options, host: "localhost", lookup, autoSelectFamily: false });
    return attempt.socket;
  };
  return { ...net, connect };
});

let port;
beforeEach(async () => {
  attempts.length = 0;
  const server = createServer((socket) => socket.on("error", () => {}).resume());
  await once(server.listen(0, "127.0.0.1"), "listening");
  port = server.address().port;
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void [vi.useRealTimers(), server.close()]);
});

test.each([0, 1])(
  "a distant host is reached at address %i while its other address stays silent",
  async (working) => {
    const closing = new AbortController();
    const connecting = connectToAny(["127.0.0.1", "::1"], port, closing.signal);
    vi.advanceTimersByTime(4000);
    attempts[working].answer();
    const socket = await connecting;
    expect([socket === attempts[working].socket, attempts[1 - working].socket.destroyed]).toEqual([
      true,
      true,
    ]);
    closing.abort();
    expect(socket.destroyed).toBe(true);
  },
);

test("the two families take turns, four addresses at most, and aborting ends every attempt", async () => {
  const closing = new AbortController();
  const addresses = ["127.0.0.1", "127.0.0.2", "127.0.0.3", "127.0.0.4", "::1"];
  const connecting = connectToAny(addresses, port, closing.signal);
  vi.advanceTimersByTime(4000);
  expect(attempts.map(({ address }) => address)).toEqual(["127.0.0.1", "::1", "127.0.0.2", "127.0.0.3"]);
  closing.abort();
  await expect(connecting).rejects.toThrow("aborted");
  expect(attempts.filter(({ socket }) => !socket.destroyed)).toEqual([]);
});

test("a refusal starts the next attempt at once, and the first refusal is the one reported", async () => {
  const connecting = connectToAny(["127.0.0.1", "::1"], port, new AbortController().signal);
  attempts[0].refuse();
  await once(attempts[0].socket, "error");
  attempts[1].refuse();
  await expect(connecting).rejects.toThrow("127.0.0.1 refused");
});
