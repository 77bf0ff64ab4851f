// The settings that say whom to call. The service and the commands read the same ones.
import * as v from "valibot";
import { InputError } from "../core/base/errors.js";
import { oneOf } from "../core/base/shape.js";
import { NETWORKS } from "../core/ots/block-header.js";
import { type BitcoinSource, PUBLIC_ESPLORA } from "./bitcoin.js";
import { DEFAULT_CALENDARS } from "./calendars.js";
import { parseEndpoint, withoutTrailingSlash } from "./urls.js";

/** For our own servers. Proxies keep an idle connection for a minute, and must be the first to close it. */
export const KEEP_ALIVE_MS = 65_000;

export type Environment = Record<string, string | undefined>;

/** Dial `host` and `port` for names that match `pattern`, past the address guard. */
export interface ConnectTo {
  pattern: string;
  host: string;
  port: string;
}

export const urlOf = (...schemes: string[]) =>
  v.pipe(
    v.string(),
    v.check(
      (url) => URL.canParse(url) && schemes.includes(new URL(url).protocol.slice(0, -1)),
      `must be a URL that starts with ${schemes.join(":// or ")}://`,
    ),
  );
export const BaseUrl = v.pipe(
  urlOf("https", "http"),
  v.regex(/^[^?#@]*$/, "must have no user part, query or fragment"),
  v.transform((url) => withoutTrailingSlash(new URL(url).href)),
);
const UrlWithLogin = v.pipe(
  v.string(),
  v.check(
    (url) => parseEndpoint(url) !== undefined,
    "must be a URL like http://USER:PASSWORD@127.0.0.1:8332",
  ),
);

const commaSeparated = <S extends v.GenericSchema<string, unknown>>(item: S) =>
  v.pipe(
    v.string(),
    v.transform((text) => text.split(",").flatMap((part) => part.trim() || [])),
    v.array(item),
  );

const CONNECT_TO = /^((?:\*\.)?[\w.-]+)=(?:\[([\da-f:.]+)\]|([\w.-]+)):(\d{1,5})$/i;
const ConnectToShape = v.pipe(
  v.string(),
  v.regex(CONNECT_TO, "must be a list like a.example=127.0.0.1:8443,*.b.example=127.0.0.1:8444"),
  v.transform((rule): ConnectTo => {
    const [, pattern = "", ipv6, host = "", port = ""] = CONNECT_TO.exec(rule) ?? [];
    return { pattern: pattern.toLowerCase(), host: ipv6 ?? host, port };
  }),
);

/** Reads the named variables. An empty one is unset, and no message repeats a value, which may hold a password. */
export function readEnvironment<E extends v.ObjectEntries>(
  entries: E,
  environment: Environment,
): v.InferOutput<v.ObjectSchema<E, undefined>> {
  const given = Object.fromEntries(
    Object.keys(entries).map((name) => [name, environment[name]?.trim() || undefined]),
  );
  const result = v.safeParse(v.object(entries), given, { abortPipeEarly: true });
  if (result.success) return result.output;
  throw new InputError(
    "bad_setting",
    result.issues.map(({ path, message }) => `${String(path?.[0].key)} ${message}.`).join("\n"),
  );
}

export interface NetworkSettings {
  calendars: string[];
  bitcoin: BitcoinSource;
  connectTo: ConnectTo[];
}

export function readNetworkSettings(environment: Environment): NetworkSettings {
  const read = readEnvironment(
    {
      OTS_CALENDARS: v.optional(
        v.pipe(commaSeparated(BaseUrl), v.minLength(1, "must name a calendar")),
        DEFAULT_CALENDARS.join(),
      ),
      BITCOIN_ESPLORA_URL: v.optional(BaseUrl),
      BITCOIN_RPC_URL: v.optional(UrlWithLogin),
      BITCOIN_RPC_COOKIE_FILE: v.optional(v.string()),
      BITCOIN_NETWORK: v.optional(oneOf(...NETWORKS), "mainnet"),
      KEY_CONNECT_TO: v.optional(commaSeparated(ConnectToShape), ""),
    },
    environment,
  );
  const { BITCOIN_ESPLORA_URL: esploraUrl, BITCOIN_RPC_URL: rpcUrl, BITCOIN_NETWORK: network } = read;
  if (esploraUrl && rpcUrl)
    throw new InputError("bad_setting", "Set BITCOIN_ESPLORA_URL or BITCOIN_RPC_URL, not both.");
  const cookieFile = read.BITCOIN_RPC_COOKIE_FILE;
  if (cookieFile && (!rpcUrl || parseEndpoint(rpcUrl)?.authorization))
    throw new InputError(
      "bad_setting",
      "BITCOIN_RPC_COOKIE_FILE needs a BITCOIN_RPC_URL with no user name or password.",
    );
  return {
    calendars: [...new Set(read.OTS_CALENDARS)],
    bitcoin: rpcUrl ? { network, rpcUrl, cookieFile } : { network, esploraUrl: esploraUrl ?? PUBLIC_ESPLORA },
    connectTo: read.KEY_CONNECT_TO,
  };
}
