import type { Writable } from "node:stream";
import { type Level, type Logger, pino } from "pino";
import { withoutPasswords } from "../net/urls.js";

/** How much may wait for a reader that has stopped reading. */
const MAX_WAITING_BYTES = 2 ** 20;

/** Where log lines go. One that cannot be written is dropped and counted: the log must never stop the service. */
export class LogOutput {
  droppedLines = 0;
  /** Why the latest line was dropped. Undefined if it was written. */
  problem: string | undefined;

  constructor(private readonly stream: Writable = process.stdout) {}

  write(line: string): void {
    if (this.stream.writableLength > MAX_WAITING_BYTES) {
      this.#drop("nothing is reading it");
      return;
    }
    // The disk may have filled in the middle of a line.
    this.stream.write((this.problem ? "\n" : "") + line, (error) => {
      if (error) this.#drop(error.message);
      else this.problem = undefined;
    });
  }

  #drop(cause: string): void {
    const problem = `Standard output cannot be written, so log lines are being dropped: ${cause}.`;
    if (!this.problem) console.error(`chirograph: ${problem}`);
    this.problem = problem;
    this.droppedLines++;
  }
}

const masked = (value: unknown) => (typeof value === "string" ? withoutPasswords(value) : value);

export const createLogger = (level: Level | "silent", output: LogOutput): Logger =>
  pino(
    {
      level,
      base: { pid: process.pid },
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: {
        level: (name) => ({ level: name }),
        log: (members) =>
          Object.fromEntries(Object.entries(members).map(([name, value]) => [name, masked(value)])),
      },
    },
    output,
  );
