// The engine has one connection. Its clients take turns on it, a transaction at a time.

import { Duplex } from "node:stream";
import { setImmediate as nextTick } from "node:timers/promises";
import { type PGlite, protocol } from "@electric-sql/pglite";
import pLimit from "p-limit";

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
type Session = Duplex & { readonly hasTurn: boolean };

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
