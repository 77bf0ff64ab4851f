// The options that say who a party is, and what it presents to others.
import * as v from "valibot";
import type { Signer } from "../../core/base/ed25519.js";
import { toUtf8 } from "../../core/base/encoding.js";
import { InputError } from "../../core/base/errors.js";
import { AnyString, fitShape, matching, maybe } from "../../core/base/shape.js";
import { WalkSignatureShape } from "../../core/conduct/walk.js";
import { domainOf, hostOf } from "../../core/records/agreement/definitions.js";
import { wrapperIn } from "../../core/records/format.js";
import { parseEndpoint, requireEndpoint } from "../../net/urls.js";
import { type Compensation, CompensationShape } from "../a2a/conduct-extension.js";
import type { OwnCard, SignCard } from "./card.js";
import type { CounterpartyHeaders } from "./counterparties.js";
import { DomainName, MAX_FILE_BYTES, type Profile, pinnedFile } from "./profile.js";

export interface IdentityOptions {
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
}

export const IDENTITY_OPTIONS: Record<keyof IdentityOptions, true> = {
  domain: true,
  signer: true,
  server: true,
  recorder: true,
  measurer: true,
  succession: true,
  conduct: true,
  card: true,
  signCard: true,
  compensation: true,
  witnessIntake: true,
  headers: true,
};

export interface Identity
  extends Pick<IdentityOptions, "server" | "measurer" | "succession" | "card" | "signCard"> {
  domain: string;
  publicKey: string;
  recorder: string;
  conduct?: Profile["conduct"];
  walkable?: { compensation: Compensation; witness_intake: string };
}

/** The error keeps the option and the reason apart too, so that a command can name its flag in place of the option. */
export const badOption = (option: string, why: string) =>
  Object.assign(new InputError("bad_option", `${option}: ${why}`), { option, why });

export function checkedOption<T>(option: string, shape: v.GenericSchema<unknown, T>, given: unknown): T {
  const result = fitShape(shape, given);
  if (result.fault) throw badOption(option, result.fault.why);
  return result.value;
}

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

export function readIdentity(options: IdentityOptions): Identity {
  const { signer, measurer, succession, conduct, card, signCard } = options;
  const domain = checkedOption("domain", DomainName, options.domain);
  const server = requireEndpoint(
    checkedOption("server", v.string("must be the service's URL"), options.server),
  );
  if (typeof signer?.sign !== "function")
    throw badOption("signer", "Give a Signer, as signerFromPem makes one.");
  if (measurer !== undefined && !parseEndpoint(String(measurer)))
    throw badOption("measurer", "Give the http or https URL of a service.");
  if (measurer !== undefined && conduct)
    throw badOption(
      "measurer",
      "A party presents either a measurer's walk or a conduct record that it is given.",
    );
  checkedOption("signCard", v.optional(v.function("must be a function")), signCard);
  if (typeof options.headers !== "function")
    checkedOption("headers", v.optional(HeadersByDomain), options.headers);
  return {
    domain,
    publicKey: signer.publicKey,
    recorder:
      options.recorder === undefined
        ? hostAsRecorder(server.url.hostname)
        : checkedOption("recorder", DomainName, options.recorder),
    conduct: conduct && readConduct(conduct),
    walkable: readWalkable(options),
    server: options.server,
    measurer,
    succession,
    card,
    signCard,
  };
}

function hostAsRecorder(hostname: string): string {
  const domain = domainOf(hostname);
  if (domain) return domain;
  throw badOption(
    "recorder",
    `Give the domain by which records name the service, since its host, ${hostname}, is not one.`,
  );
}

function readWalkable({ compensation, witnessIntake }: IdentityOptions): Identity["walkable"] {
  if (compensation === undefined && witnessIntake === undefined) return undefined;
  if (compensation === undefined || witnessIntake === undefined) {
    const why = "It is missing. conduct-v1 needs both a compensation declaration and a witness intake.";
    throw badOption(compensation === undefined ? "compensation" : "witnessIntake", why);
  }
  return {
    compensation: checkedOption("compensation", CompensationShape, compensation),
    witness_intake: checkedOption("witnessIntake", HttpsUrl, witnessIntake),
  };
}

/** A wrapper changes as its record is anchored, so what is pinned is the record inside it. */
export function readConduct({ record, url }: NonNullable<IdentityOptions["conduct"]>): Profile["conduct"] {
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
