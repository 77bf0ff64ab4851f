// A closed-loop HTTP client on bare sockets. It shares the cores with the service, so it does as little as it can.
import { once } from "node:events";
import { connect } from "node:net";

export const CONNECTIONS = 64;

export interface Exchange {
  request: Buffer;
  status: number;
  /** Bytes that the answer's body must hold. */
  holds: Buffer;
}

export function exchange(
  method: string,
  path: string,
  body: string,
  status: number,
  holds: Buffer,
  type = "application/json",
): Exchange {
  const head = `${method} ${path} HTTP/1.1\r\nhost: bench\r\ncontent-type: ${type}\r\ncontent-length: ${Buffer.byteLength(body)}\r\n\r\n`;
  return { request: Buffer.from(head + body), status, holds };
}

/** Runs until `next` gives nothing, and throws on the first wrong answer. */
export async function drive(url: string, next: () => Exchange | undefined, connections = CONNECTIONS) {
  const latencies: number[] = [];
  const sockets = Array.from({ length: connections }, () =>
    connect({ host: "127.0.0.1", port: Number(new URL(url).port), noDelay: true }),
  );
  await Promise.all(sockets.map((socket) => once(socket, "connect")));
  const started = performance.now();

  const converse = (socket: (typeof sockets)[number]) =>
    new Promise<void>((resolve, reject) => {
      let current: Exchange | undefined;
      let sentAt = 0;
      let received: Buffer | undefined;
      const send = () => {
        current = next();
        if (!current) return resolve();
        sentAt = performance.now();
        socket.write(current.request);
      };
      socket.on("error", reject).on("close", () => reject(new Error("The service closed a connection.")));
      socket.on("data", (chunk) => {
        received = received ? Buffer.concat([received, chunk]) : chunk;
        const bodyAt = received.indexOf("\r\n\r\n") + 4;
        const head = received.toString("latin1", 0, bodyAt);
        if (bodyAt < 4 || received.length < bodyAt + Number(/content-length: (\d+)/i.exec(head)?.[1])) return;
        if (Number(head.slice(9, 12)) !== current?.status || !received.includes(current.holds, bodyAt)) {
          return reject(new Error(`Wrong answer: ${received.toString("utf8", 0, 1000)}`));
        }
        latencies.push(performance.now() - sentAt);
        received = undefined;
        send();
      });
      send();
    });
  await Promise.all(sockets.map(converse)).finally(() => sockets.map((socket) => socket.destroy()));

  const seconds = (performance.now() - started) / 1000;
  latencies.sort((a, b) => a - b);
  const percentile = (share: number) => latencies[Math.floor(latencies.length * share)];
  return {
    count: latencies.length,
    perSecond: latencies.length / seconds,
    p50: percentile(0.5),
    p99: percentile(0.99),
    longest: latencies[latencies.length - 1],
  };
}

export function eachOf<T>(items: T[]): () => T | undefined {
  let taken = 0;
  return () => items[taken++];
}
