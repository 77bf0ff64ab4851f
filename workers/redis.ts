import { Redis, type RedisOptions } from "ioredis";
import { causeOf } from "../src/net/unreachable.js";

/**
 * A connection that finds the server which takes writes. After a failover it dials the URL again. In a
 * cluster all our keys have one hash tag, so one node holds them all, and the others say which.
 */
export class PrimaryConnection extends Redis {
  readonly #url: string;
  readonly #given: RedisOptions;

  constructor(url: string, given: RedisOptions) {
    super(url, { retryStrategy: () => 500, ...given } as object);
    [this.#url, this.#given] = [url, given];
    const { host, port } = this.options;
    this.options.reconnectOnError = ({ message }) => {
      const [, nodeHost, nodePort] = /\bMOVED \d+ (\S*):(\d+)/.exec(message) ?? [];
      if (nodePort) Object.assign(this.options, { host: nodeHost || host, port: Number(nodePort) });
      return nodePort !== undefined || /\bREADONLY\b/.test(message);
    };
    // The node that we were sent to may be gone.
    this.on("error", () => Object.assign(this.options, { host, port }));
  }

  /** After a failover every command in flight asks for this, and each call would add a listener to the socket. */
  override disconnect(reconnect = false): void {
    if (!(reconnect && this.stream?.writableEnded)) super.disconnect(reconnect);
  }

  /** BullMQ makes each worker's blocking connection with this. */
  override duplicate(override?: Partial<RedisOptions>): never {
    return new PrimaryConnection(this.#url, { ...this.#given, ...override }) as never;
  }
}

/** Its commands fail at once while Redis is down, so that no request waits for it. */
export class SharedRedis {
  readonly redis: Redis;
  #lastError = "not connected yet";

  constructor(
    url: string,
    readonly prefix: string,
  ) {
    this.redis = new PrimaryConnection(url, {
      enableOfflineQueue: false,
      maxRetriesPerRequest: 0,
      commandTimeout: 1000,
      // A frozen Redis counts as down, rather than making each command wait for its time limit.
      socketTimeout: 2000,
      enableAutoPipelining: true,
    }).on("error", (error) => {
      this.#lastError = causeOf(error);
    });
  }

  /** It tries a write, since a replica or a full server still answers a ping. */
  async problem(): Promise<string | undefined> {
    try {
      if (this.redis.status === "ready")
        return void (await this.redis.set(`${this.prefix}:probe`, 1, "EX", 1));
    } catch (error) {
      this.#lastError = causeOf(error);
    }
    return `Redis cannot be used: ${this.#lastError}`;
  }
}
