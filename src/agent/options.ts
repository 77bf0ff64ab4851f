// The options that say who a party is, what it presents to others, and what it may sign.
import * as v from "valibot";
import { messageOf } from "../core/base/display.js";
import type { Signer } from "../core/base/ed25519.js";
import { toUtf8 } from "../core/base/encoding.js";
import { InputError } from "../core/base/errors.js";
import { AnyString, fitShape, matching, maybe } from "../core/base/shape.js";
import { WalkSignatureShape } from "../core/conduct/walk.js";
import { trustedKeys } from "../core/log/trusted-keys.js";
import { domainOf, hostOf } from "../core/records/agreement/definitions.js";
import { wrapperIn } from "../core/records/format.js";
import { parseEndpoint, requireEndpoint } from "../net/urls.js";
import type { PartyEvent } from "./context.js";
import { FILE_WITHIN_SECONDS, FileWithin } from "./exchange/checks.js";
import type { Decide } from "./exchange/proposal.js";
import { type Limits, LimitsShape } from "./ledger/limits.js";
import { type Compensation, CompensationShape, type OwnCard, type SignCard } from "./profile/card.js";
import type { CounterpartyHeaders } from "./profile/counterparties.js";
import { DomainName, MAX_FILE_BYTES, type Profile, pinnedFile } from "./profile/profile.js";

export interface PartyOptions {
  domain: string;
  signer: Signer;
  /** The URL of the service that files this party's agreements. */
  server: string;
  /** The domain by which records name that service. By default, the host of `server`. */
  recorder?: string;
  /** The URL of the service whose walk this party presents as its conduct record. By default, `server`. */
  measurer?: string;
  /** The handovers that lead to this party's key, for a ledger that has lost them. */
  succession?: unknown;
  /** A conduct record to present in place of a walk, and where its measurer publishes it. */
  conduct?: { record: string | Uint8Array; url: string };
  /** Members of your own agent card. The party adds its extension to them. */
  card?: OwnCard;
  /** Signs the finished card. */
  signCard?: SignCard;
  /** Who pays this agent. Given this and `witnessIntake`, the party declares conduct-v1, so that anyone can walk it. */
  compensation?: Compensation;
  /** The https URL to which anyone may post a walk of this party. */
  witnessIntake?: string;
  /** Credentials for other parties' A2A endpoints. */
  headers?: CounterpartyHeaders;
  /** The evidence folder, for the bundles and the ledger. It is made if it is missing. */
  folder: string;
  /** A PostgreSQL URL. The ledger is then kept there, so that many machines are one party with one budget. */
  store?: string;
  /** Without it, every proposal is declined. */
  decide?: Decide;
  /** They bind everything that the party signs, and are checked before `decide` is asked. */
  limits?: Limits;
  /** For how many seconds this party's offers and counter-offers can be filed: from 5 to 30 days, and 600 by default. */
  fileWithin?: number;
  /** The log keys that you trust. Without them, the service's word on its own key is taken. */
  logKey?: string | string[];
  /** For a service that files only for its customers. By default, CHIROGRAPH_TOKEN. */
  token?: string;
  /** By default, problems and unknown filings go to `console.warn`. */
  onEvent?: (event: PartyEvent) => void;
}

/** The error keeps the option and the reason apart too, so that a command can name its flag in place of the option. */
export const badOption = (option: string, why: string) =>
  Object.assign(new InputError("bad_option", `${option}: ${why}`), { option, why });

const HttpsUrl = v.pipe(
  AnyString,
  v.check(
    (url) => URL.canParse(url) && Boolean(domainOf(hostOf(url))),
    "must be an https URL with no user part",
  ),
);

const HEADERS_EXAMPLE = 'must be an object such as { "authorization": "Bearer …" }';

/** The messages never quote a value, since it is a secret. */
export const HeadersByDomain = v.record(
  DomainName,
  v.record(
    matching(/^[\w!#$%&'*+.^`|~-]+$/, "a header's name"),
    matching(/^[\t\x20-\x7e]*$/, "one line of ASCII text"),
    HEADERS_EXAMPLE,
  ),
  "must be an object with a member for each domain",
);

const A_STORE = "a PostgreSQL URL, such as postgres://user@host/database";
const isSigner = (given: unknown) => typeof Object(given).sign === "function";
const asGiven = <Name extends keyof PartyOptions>() => v.custom<PartyOptions[Name]>(() => true);

const SHAPES = {
  domain: DomainName,
  signer: v.custom<Signer>(isSigner, "must be a Signer, as signerFromPem makes one"),
  server: v.string("must be the service's URL"),
  recorder: v.optional(DomainName),
  measurer: v.optional(
    v.custom<string>(
      (url) => Boolean(parseEndpoint(String(url))),
      "must be the http or https URL of a service",
    ),
  ),
  succession: v.unknown(),
  conduct: asGiven<"conduct">(),
  card: asGiven<"card">(),
  signCard: v.optional(v.custom<SignCard>((given) => typeof given === "function", "must be a function")),
  compensation: v.optional(CompensationShape),
  witnessIntake: v.optional(HttpsUrl),
  headers: v.lazy((given) =>
    typeof given === "function" ? asGiven<"headers">() : v.optional(HeadersByDomain),
  ),
  folder: v.pipe(v.string("must be a folder's path"), v.nonEmpty("must not be empty")),
  store: v.optional(v.pipe(matching(/^postgres(ql)?:\/\//, A_STORE), v.url(`must be ${A_STORE}`))),
  decide: asGiven<"decide">(),
  limits: v.optional(LimitsShape),
  fileWithin: v.optional(FileWithin, FILE_WITHIN_SECONDS.usual),
  logKey: asGiven<"logKey">(),
  token: asGiven<"token">(),
  onEvent: asGiven<"onEvent">(),
} satisfies Record<keyof PartyOptions, v.GenericSchema>;

function checkEach(options: PartyOptions) {
  // A misspelt `limits` must not mean that there are none.
  const unknown = Object.keys(options).find((name) => !Object.hasOwn(SHAPES, name));
  if (unknown) throw badOption(unknown, "There is no such option.");
  const checked = Object.entries(SHAPES).map(([name, shape]) => {
    const { value, fault } = fitShape(shape, Reflect.get(options, name));
    if (fault) throw badOption(name, fault.why);
    return [name, value];
  });
  return Object.fromEntries(checked) as {
    [Name in keyof typeof SHAPES]: v.InferOutput<(typeof SHAPES)[Name]>;
  };
}

export function readOptions(options: PartyOptions) {
  const { compensation, witnessIntake, conduct, ...checked } = checkEach(options);
  const { hostname } = requireEndpoint(checked.server).url;
  const recorder = checked.recorder ?? domainOf(hostname);
  if (!recorder)
    throw badOption(
      "recorder",
      `Give the domain by which records name the service, since its host, ${hostname}, is not one.`,
    );
  if (checked.measurer !== undefined && conduct)
    throw badOption(
      "measurer",
      "A party presents either a measurer's walk or a conduct record that it is given.",
    );
  if (Boolean(compensation) !== Boolean(witnessIntake)) {
    const why = "It is missing. conduct-v1 needs both a compensation declaration and a witness intake.";
    throw badOption(compensation ? "witnessIntake" : "compensation", why);
  }
  return {
    ...checked,
    recorder,
    logKey: readLogKeys([checked.logKey ?? []].flat()),
    conduct: conduct && readConduct(conduct),
    walkable: compensation && witnessIntake ? { compensation, witness_intake: witnessIntake } : undefined,
  };
}

export type Settings = ReturnType<typeof readOptions>;

function readLogKeys(keys: string[]): string[] | undefined {
  try {
    trustedKeys(keys);
  } catch (error) {
    throw badOption("logKey", messageOf(error));
  }
  return keys.length > 0 ? keys : undefined;
}

/** A wrapper changes as its record is anchored, so what is pinned is the record inside it. */
export function readConduct({ record, url }: NonNullable<PartyOptions["conduct"]>): Profile["conduct"] {
  if (!v.is(HttpsUrl, url))
    throw badOption(
      "conduct.url",
      "Give the https URL, with no user part, at which the measurer publishes the record.",
    );
  const wrapper = wrapperIn(record);
  const content = wrapper?.record_canonical ?? record;
  const bytes = typeof content === "string" ? toUtf8(content) : content;
  if (!bytes?.length || bytes.length > MAX_FILE_BYTES)
    throw badOption("conduct.record", "A conduct record must not be empty, or over 1 MiB.");
  const signature = v.parse(maybe(WalkSignatureShape), wrapper);
  return { ...pinnedFile(url, bytes), measuredBy: hostOf(url), signature };
}
