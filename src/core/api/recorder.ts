import type { SignedWalk } from "../conduct/walk.js";
import type { Kind } from "../records/format.js";
import type {
  BulkLine,
  ErrorDocument,
  Listing,
  PinnedFileDocument,
  ServiceDocument,
  StatusDocument,
  SubscriptionDocument,
} from "./documents.js";

/** What was asked for, or the reason why not. `status` is the HTTP status that the answer has, or would have. */
export type Answer<T> =
  | { status: number; value: T; error?: undefined }
  | { status: number; error: ErrorDocument; retryAfterSeconds?: number; value?: undefined };

export interface FiledRecord {
  kind: Kind;
  address: string;
  /** Shows that the caller holds the record. Without it, an addition to a private record is not confirmed. */
  identity?: string;
}

/** The service, with no transport. The intake implements it, and so does the HTTP client. */
export interface Recorder {
  describe(): Promise<Answer<ServiceDocument>>;
  /** Without `kind`, the record's content tells. `waitSeconds` asks for its bundle in the answer. */
  submit(
    record: string | Uint8Array,
    options?: { kind?: Kind; waitSeconds?: number },
  ): Promise<Answer<StatusDocument>>;
  /** One line for each record, in order. Each text must be on one line, as a canonical one is. */
  submitMany(kind: Kind, texts: readonly string[]): Promise<Answer<BulkLine[]>>;
  /** Keeps a file that the record pins. */
  attach(record: FiledRecord, file: Uint8Array): Promise<Answer<PinnedFileDocument>>;
  subscribe(record: FiledRecord, url: string): Promise<Answer<SubscriptionDocument>>;
  /** One page of public agreements, newest first. */
  list(domain?: string, cursor?: string): Promise<Answer<Listing>>;
  /** Without `kind`, a record of any kind is found. */
  status(address: string, options?: { kind?: Kind }): Promise<Answer<StatusDocument>>;
  /** The bundle's text. A private record's is given only to a caller who shows the `record`. */
  bundle(
    address: string,
    options?: { kind?: Kind; record?: string | Uint8Array; pinned?: boolean },
  ): Promise<Answer<string>>;
  /** The service's current walk of a domain, which it makes if need be, or the earlier one with this hash. */
  conduct(domain: string, sha256?: string): Promise<Answer<SignedWalk>>;
}
