// The engine has one connection. Its clients take turns on it, a transaction at a time.

import { randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { rm } from "node:fs/promises";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { Duplex } from "node:stream";
import { setImmediate as nextTick } from "node:timers/promises";
import { type PGlite, protocol } from "@electric-sql/pglite";
import pLimit from "p-limit";
import { createFile, readIfPresent } from "../../../disk/durable.js";

/** Message types of PostgreSQL's wire protocol. The start-up message has none: it begins with its length. */
const [STARTUP, QUERY, SYNC, TERMINATE] = Buffer.from("\0QSX");

/** The whole messages at the start of `bytes`, up to a request to terminate. */
function wholeMessages(bytes: Buffer): { length: number; endsRequest: boolean } {
  let [length, endsRequest] = [0, false];
  while (bytes.length - length >= 5 && bytes[length] !== TERMINATE) {
    const type = bytes[length];
    const end = length + (type === STARTUP ? bytes.readUInt32BE(length) : 1 + bytes.readUInt32BE(length + 1));
    if (end > bytes.length || end === length) break;
    [length, endsRequest] = [end, type === STARTUP || type === QUERY || type === SYNC];
  }
  return { length, endsRequest };
}

/** A client's connection. It takes and gives the bytes that a socket to a server would. */
export type Session = Duplex & { readonly hasTurn: boolean };

export class Sessions {
  readonly #oneAtATime = pLimit(1);
  #isReadOnly = false;

  /** `allowed` is asked before each transaction. */
  constructor(
    private readonly engine: PGlite,
    private readonly allowed: () => "write" | "read" | "nothing" = () => "write",
  ) {}

  open(): Session {
    let endTurn: (() => void) | undefined;
    let unsent: Buffer = Buffer.alloc(0);

    const send = async (bytes: Buffer) => {
      unsent = unsent.length > 0 ? Buffer.concat([unsent, bytes]) : bytes;
      const { length, endsRequest } = wholeMessages(unsent);
      if (length === 0) return;
      const messages = unsent.subarray(0, length);
      unsent = unsent.subarray(length);
      // The engine answers at once. Without a pause, a busy job would keep HTTP requests from being read.
      await nextTick();
      endTurn ??= await this.#takeTurn();
      if (!session.destroyed)
        await this.engine.execProtocolRawStream(messages, {
          onRawData: (reply) => session.push(Buffer.from(reply)),
        });
      if (session.destroyed) leave();
      else if (endsRequest && !this.engine.isInTransaction()) passTurn();
    };
    const passTurn = () => {
      endTurn?.();
      endTurn = undefined;
    };
    const leave = () => {
      // A rollback comes before the sync, which would commit a half-sent request, and after it, in case of an error.
      if (endTurn) this.#run(ROLLBACK, protocol.serialize.sync(), ROLLBACK);
      passTurn();
    };

    const session = new Duplex({
      read() {},
      write: (bytes: Buffer, _encoding, done) => void send(bytes).then(() => done(), done),
      final(done) {
        done();
        session.destroy();
      },
      destroy(error, done) {
        leave();
        done(error);
      },
    });
    return Object.defineProperty(session, "hasTurn", { get: () => endTurn !== undefined }) as Session;
  }

  /** Resolves with the function that ends the turn. */
  #takeTurn(): Promise<() => void> {
    return new Promise((begin, refuse) => {
      void this.#oneAtATime(
        () =>
          new Promise<void>((end) => {
            const allowed = this.allowed();
            if (allowed === "nothing") return end(refuse(folderGone()));
            this.#setReadOnly(allowed === "read");
            begin(end);
          }),
      );
    });
  }

  #setReadOnly(isReadOnly: boolean): void {
    if (isReadOnly !== this.#isReadOnly)
      this.#run(protocol.serialize.query(`set default_transaction_read_only = ${isReadOnly}`));
    this.#isReadOnly = isReadOnly;
  }

  #run(...messages: Uint8Array[]): void {
    for (const message of messages) void this.engine.execProtocolRawStream(message, { onRawData() {} });
  }
}

const folderGone = () => Object.assign(new Error("its folder is gone"), { code: "CONNECTION_CLOSED" });

const ROLLBACK = protocol.serialize.query("rollback");

// Only one process can open the embedded database, so it lets the operator's commands in as guests.
// They connect over loopback, and show a secret from a file that only the folder's owner can read.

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
