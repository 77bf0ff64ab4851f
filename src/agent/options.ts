import * as v from "valibot";
import { messageOf } from "../core/base/display.js";
import { matching } from "../core/base/shape.js";
import { trustedKeys } from "../core/log/key-list.js";
import type { PartyEvent } from "./context.js";
import { FILE_WITHIN_SECONDS } from "./exchange/checks.js";
import type { Decide } from "./exchange/proposal.js";
import { FileWithin } from "./exchange/request.js";
import { type Limits, LimitsShape } from "./ledger/limits.js";
import {
  badOption,
  checkedOption,
  IDENTITY_OPTIONS,
  type IdentityOptions,
  readIdentity,
} from "./profile/identity.js";

export interface PartyOptions extends IdentityOptions {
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

const OPTIONS: Record<keyof PartyOptions, true> = {
  ...IDENTITY_OPTIONS,
  folder: true,
  store: true,
  decide: true,
  limits: true,
  fileWithin: true,
  logKey: true,
  token: true,
  onEvent: true,
};

const A_STORE = "a PostgreSQL URL, such as postgres://user@host/database";
const Store = v.pipe(matching(/^postgres(ql)?:\/\//, A_STORE), v.url(`must be ${A_STORE}`));
const Folder = v.pipe(v.string("must be a folder's path"), v.nonEmpty("must not be empty"));

export function readOptions(options: PartyOptions) {
  // A misspelt `limits` must not mean that there are none.
  const unknown = Object.keys(options).find((name) => !Object.hasOwn(OPTIONS, name));
  if (unknown) throw badOption(unknown, "There is no such option.");
  const logKeys = [options.logKey ?? []].flat();
  try {
    trustedKeys(logKeys);
  } catch (error) {
    throw badOption("logKey", messageOf(error));
  }
  return {
    identity: readIdentity(options),
    folder: checkedOption("folder", Folder, options.folder),
    store: checkedOption("store", v.optional(Store), options.store),
    limits: checkedOption("limits", v.optional(LimitsShape), options.limits),
    fileWithin: checkedOption(
      "fileWithin",
      v.optional(FileWithin, FILE_WITHIN_SECONDS.usual),
      options.fileWithin,
    ),
    logKey: logKeys.length > 0 ? logKeys : undefined,
  };
}
