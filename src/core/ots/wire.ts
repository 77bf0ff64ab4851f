// The format's smallest parts are LEB128 integers and length-prefixed strings.

import { InputError } from "../base/errors.js";

export class Reader {
  #offset = 0;
  constructor(private readonly source: Uint8Array) {}

  bytes(count: number): Uint8Array {
    if (this.#offset + count > this.source.length)
      throw new InputError("truncated", "The proof is cut short.");
    this.#offset += count;
    return this.source.subarray(this.#offset - count, this.#offset);
  }

  byte(): number {
    return this.bytes(1)[0] ?? 0;
  }

  integer(): number {
    let value = 0;
    for (let scale = 1; scale <= 2 ** 49; scale *= 128) {
      const byte = this.byte();
      value += (byte % 128) * scale;
      if (byte < 128 && Number.isSafeInteger(value)) return value;
    }
    throw new InputError("malformed", "The proof holds an integer that is too large.");
  }

  sized(what: string, limit: number): Uint8Array {
    const length = this.integer();
    if (length > limit) throw new InputError("too_large", `The proof holds ${what} of over ${limit} bytes.`);
    return this.bytes(length);
  }

  end(): void {
    if (this.#offset < this.source.length)
      throw new InputError(
        "trailing_bytes",
        "The proof has bytes after its end. An editor may have added a line break.",
      );
  }
}

export class Writer {
  #buffer = new Uint8Array(64);
  #length = 0;

  #makeRoom(count: number): number {
    if (this.#length + count > this.#buffer.length) {
      const larger = new Uint8Array(2 * (this.#length + count) + 1024);
      larger.set(this.#buffer);
      this.#buffer = larger;
    }
    this.#length += count;
    return this.#length - count;
  }

  byte(value: number): this {
    const at = this.#makeRoom(1);
    this.#buffer[at] = value;
    return this;
  }

  bytes(values: Uint8Array): this {
    const at = this.#makeRoom(values.length);
    this.#buffer.set(values, at);
    return this;
  }

  integer(value: number): this {
    return value < 128 ? this.byte(value) : this.byte(128 + (value % 128)).integer(Math.floor(value / 128));
  }

  sized(values: Uint8Array): this {
    return this.integer(values.length).bytes(values);
  }

  finish(): Uint8Array {
    return this.#buffer.slice(0, this.#length);
  }
}
