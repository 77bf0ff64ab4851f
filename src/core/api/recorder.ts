import type { SignedWalk } from "../conduct/walk.js";
import type { Kind } from "../records/format.js";
import type { ErrorDocument, StatusDocument } from "./documents.js";

/** What was asked for, or the reason why not. `status` is the HTTP status that the answer has, or would have. */
export type Answer<T> =
  | { status: number; value: T; error?: undefined }
  | { status: number; error: ErrorDocument; retryAfterSeconds?: number; value?: undefined };

/** The service, with no transport. The intake implements it, and so does the HTTP client. */
export interface Recorder {
  /** Without `kind`, the record's content tells. `waitSeconds` asks for its bundle in the answer. */
  submit(
    record: string | Uint8Array,
    options?: { kind?: Kind; waitSeconds?: number },
  ): Promise<Answer<StatusDocument>>;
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
