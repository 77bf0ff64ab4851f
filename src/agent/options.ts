import * as v from "valibot";
import { messageOf } from "../core/base/display.js";
import type { Signer } from "../core/base/ed25519.js";
import { toUtf8 } from "../core/base/encoding.js";
import { InputError } from "../core/base/errors.js";
import { fitShape } from "../core/base/shape.js";
import { trustedKeys } from "../core/log/trusted-key.js";
import { domainOf, hostOf } from "../core/records/agreement/definitions.js";
import { wrappedTextOf } from "../core/records/pins.js";
import { requireEndpoint } from "../net/urls.js";
import type { PartyEvent } from "./context.js";
import type { Decide } from "./exchange/proposal.js";
import { type Limits, LimitsShape } from "./ledger/limits.js";
import type { Identity, OwnCard } from "./profile/own-profile.js";
import { DomainName, MAX_FILE_BYTES } from "./profile/profile.js";

export interface PartyOptions {
  domain: string;
  signer: Signer;
  /** The URL of the service that files this party's agreements. */
  server: string;
  /** The evidence folder, for bundles and for all that must survive a crash. It is made if it is missing. */
  folder: string;
  /** The domain by which records name that service. By default, the host of `server`. */
  recorder?: string;
  /** Without it, every proposal is declined. */
  decide?: Decide;
  /** They bind `propose` and `sign`, and are checked before `decide` is asked. */
  limits?: Limits;
  /** The conduct record about this party, and where its measurer publishes it. Without it, the party says that it has no history. */
  conduct?: { record: string | Uint8Array; url: string };
  /** Members of your own agent card. The party adds its extension to them. */
  card?: OwnCard;
  /** The log keys that you trust. Without them, the service's word on its own key is taken. */
  logKey?: string | string[];
  /** For a service that files only for its customers. By default, CHIROGRAPH_TOKEN. */
  token?: string;
  /** By default, problems go to `console.warn`. */
  onEvent?: (event: PartyEvent) => void;
}

const OPTIONS: Record<keyof PartyOptions, true> = {
  domain: true,
  signer: true,
  server: true,
  folder: true,
  recorder: true,
  decide: true,
  limits: true,
  conduct: true,
  card: true,
  logKey: true,
  token: true,
  onEvent: true,
};

/** The message starts with the option's name, so that a front end can put its own there. */
const badOption = (option: string, why: string) => new InputError("bad_option", `${option}: ${why}`);

function checked<T>(option: string, shape: v.GenericSchema<unknown, T>, given: unknown): T {
  const result = fitShape(shape, given);
  if (result.fault) throw badOption(option, result.fault.why);
  return result.value;
}

export function readOptions(options: PartyOptions): { identity: Identity; limits: Limits | undefined } {
  const { signer, server, conduct, card } = options;
  // A misspelt `limits` must not mean that there are none.
  const unknown = Object.keys(options).find((name) => !Object.hasOwn(OPTIONS, name));
  if (unknown) throw badOption(unknown, "There is no such option.");
  checkLogKeys([options.logKey ?? []].flat());
  const domain = checked("domain", DomainName, options.domain);
  checked(
    "folder",
    v.pipe(v.string("must be a folder's path"), v.nonEmpty("must not be empty")),
    options.folder,
  );
  const { hostname } = requireEndpoint(checked("server", v.string("must be the service's URL"), server)).url;
  if (typeof signer?.sign !== "function")
    throw badOption("signer", "Give a Signer, as signerFromPem makes one.");
  return {
    identity: {
      domain,
      publicKey: signer.publicKey,
      recorder:
        options.recorder === undefined
          ? hostAsRecorder(hostname)
          : checked("recorder", DomainName, options.recorder),
      conduct: conduct && readConduct(conduct),
      card,
    },
    limits: checked("limits", v.optional(LimitsShape), options.limits),
  };
}

function checkLogKeys(keys: string[]): void {
  try {
    trustedKeys(keys);
  } catch (error) {
    throw badOption("logKey", messageOf(error));
  }
}

function hostAsRecorder(hostname: string): string {
  const domain = domainOf(hostname);
  if (domain) return domain;
  throw badOption(
    "recorder",
    `Give the domain by which records name the service, since its host, ${hostname}, is not one.`,
  );
}

function readConduct({ record, url }: NonNullable<PartyOptions["conduct"]>): Identity["conduct"] {
  if (!URL.canParse(url) || !domainOf(hostOf(url)))
    throw badOption(
      "conduct.url",
      "Give the https URL, with no user part, at which the measurer publishes the record.",
    );
  // A wrapper changes as its record is anchored, so what is pinned is the record inside it.
  const content = wrappedTextOf(record) ?? record;
  const bytes = typeof content === "string" ? toUtf8(content) : content;
  if (!bytes?.length || bytes.length > MAX_FILE_BYTES)
    throw badOption("conduct.record", "A conduct record must not be empty, or over 1 MiB.");
  return { record: bytes, url };
}
