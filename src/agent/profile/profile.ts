// The three documents that a party serves: its key, its agent card and the conduct record about itself.
import * as v from "valibot";
import { sha256Hex } from "../../core/base/platform.js";
import { matching } from "../../core/base/shape.js";
import type { WalkSignature } from "../../core/conduct/walk.js";
import { domainOf } from "../../core/records/agreement/definitions.js";

export const PATHS = {
  key: "/.well-known/agreement-key.json",
  card: "/.well-known/agent-card.json",
  conduct: "/.well-known/conduct-record",
  endpoint: "/a2a",
};

/** On the path of the card or the conduct record, this query parameter asks for the version with an earlier card. */
export const EARLIER_CARD = "card";

/** What a service keeps of each pinned file (docs/http-api.md). */
export const MAX_FILE_BYTES = 1024 * 1024;

/** A file that a record pins by its hash. */
export interface PinnedFile {
  url: string;
  sha256: string;
  bytes: Uint8Array;
}

/** The JSON-RPC interface in a party's card. */
export interface Endpoint {
  url: string;
  version: string;
  tenant?: string;
}

export interface Profile {
  domain: string;
  keyUrl: string;
  publicKey: string;
  card: PinnedFile;
  /** `url` is where its measurer publishes it. `bytes` are the party's own copy. */
  conduct: PinnedFile & { measuredBy: string; signature?: WalkSignature };
  /** The domains of the services that the party accepts. */
  recorders: string[];
}

const A_DOMAIN = "a domain name such as seller.example, with no scheme, port or path";

/** Gives the form in which domains are compared. */
export const DomainName = v.pipe(
  matching(/^.{1,254}$/, A_DOMAIN),
  v.transform((text) => domainOf(text) ?? ""),
  v.nonEmpty(`must be ${A_DOMAIN}`),
);

export const pinnedFile = (url: string, bytes: Uint8Array): PinnedFile => ({
  url,
  bytes,
  sha256: sha256Hex(bytes),
});
