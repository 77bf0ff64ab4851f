// Only one process can open the embedded database, so it lets the operator's commands in as guests.
// They connect over loopback, and show a secret from a file that only the folder's owner can read.
import { randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { rm } from "node:fs/promises";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { createFile, readIfPresent } from "../../../disk/durable.js";
import type { Sessions } from "./sessions.js";

const HOST = "127.0.0.1";
const SECRET_BYTES = 32;
/** A guest that is silent for this long in the middle of a transaction is holding up the service. */
const SILENCE_MS = 7000;
const LEAVE_MS = 5000;

const accessFile = (folder: string) => `${folder}.access`;

/** Returns the function that stops admitting them. The caller holds the folder's lock. */
export async function admitGuests(folder: string, sessions: Sessions): Promise<() => Promise<void>> {
  const secret = randomBytes(SECRET_BYTES);
  const sockets = new Set<Socket>();

  const server = createServer({ noDelay: true }, (socket) => {
    sockets.add(socket);
    const session = sessions.open();
    let isAdmitted = false;
    const leave = () => {
      sockets.delete(socket);
      socket.destroy();
      session.destroy();
    };
    for (const stream of [socket, session]) stream.on("error", leave).on("close", leave);
    socket.setTimeout(SILENCE_MS).on("timeout", () => {
      if (!isAdmitted || session.hasTurn) socket.destroy();
    });
    socket.on("readable", function readSecret() {
      const shown: Buffer | null = socket.read(SECRET_BYTES);
      if (!shown) return;
      socket.off("readable", readSecret);
      isAdmitted = shown.length === SECRET_BYTES && timingSafeEqual(shown, secret);
      if (isAdmitted) socket.pipe(session).pipe(socket);
      else socket.destroy();
    });
  });
  server.maxConnections = 64;
  await once(server.listen(0, HOST).unref(), "listening");

  await rm(accessFile(folder), { force: true });
  const { port } = server.address() as AddressInfo;
  await createFile(accessFile(folder), `${port} ${secret.toString("hex")}\n`, 0o600);

  return async () => {
    await rm(accessFile(folder), { force: true });
    const deadline = setTimeout(() => {
      for (const socket of sockets) socket.destroy();
    }, LEAVE_MS);
    await once(server.close(), "close");
    clearTimeout(deadline);
  };
}

/** A connection to the process that has the folder open. It rejects if none admits guests. */
export async function connectAsGuest(folder: string): Promise<Socket> {
  const [port, secret = ""] = String(await readIfPresent(accessFile(folder))).split(/\s/);
  const socket = connect({ host: HOST, port: Number(port), noDelay: true });
  await once(socket, "connect");
  socket.write(Buffer.from(secret, "hex"));
  return socket;
}
