// The service with no transport. Every way in is a thin layer over this, so its limits and rules exist once.

import type { Logger } from "pino";
import type {
  BulkLine,
  FeedPage,
  Listing,
  PinnedFileDocument,
  ServiceDocument,
  StatusDocument,
  SubscriptionDocument,
} from "../../core/api/documents.js";
import type { Answer, FiledRecord, Recorder } from "../../core/api/recorder.js";
import { HEX_32_BYTES, toUtf8 } from "../../core/base/encoding.js";
import { sha256Hex } from "../../core/base/platform.js";
import type { SignedWalk } from "../../core/conduct/walk.js";
import { type KeyDocument, keyDocument } from "../../core/records/agreement/key-set.js";
import { writeBundle } from "../../core/records/bundle.js";
import type { Kind } from "../../core/records/format.js";
import type { Measurer } from "../conduct/measurer.js";
import type { Metrics } from "../metrics.js";
import { attach, subscribe, type Target, urlToSubscribe } from "./additions.js";
import { fileLines, lineOf, linesOf } from "./bulk.js";
import type { BundleWait } from "./bundle-wait.js";
import type { Capacity } from "./capacity.js";
import type { Catalogue } from "./catalogue.js";
import type { Caller, Client, Clients } from "./clients.js";
import { Failure, failureOf, notFound } from "./failure.js";
import type { Feed, FeedRequest } from "./feed.js";
import { BODY, BULK, BUNDLE_WAIT, MAX_PINNED_BYTES, REQUEST_OVERHEAD_BYTES, tooLarge } from "./limits.js";
import type { Reader, StoredFile } from "./reader.js";
import { type Site, storedFacts } from "./status.js";
import type { Submissions } from "./submissions.js";

/** A function is called only once the caller is admitted, so that a refused caller's body is never held. */
type ReadBody = (limit: number) => Promise<Uint8Array>;
export type Body = string | Uint8Array | ReadBody;

type SubmitOptions = { kind?: Kind; waitSeconds?: number };
type BundleOptions = { kind?: Kind; record?: Body; pinned?: boolean };

/** What the recorders of all callers share. */
export interface Shared {
  site: Site;
  /** The log's key can be replaced while the service runs, so this is asked for each time. */
  describe(): Promise<ServiceDocument>;
  clients: Clients;
  reads: Capacity;
  recordsInHand: Capacity;
  additionsInHand: Capacity;
  bulkInHand: Capacity;
  bundleWait: BundleWait;
  catalogue: Catalogue;
  reader: Reader;
  feed: Feed;
  measurer: Measurer;
  submissions: Submissions;
  metrics: Metrics;
  logger: Logger;
}

export class ServiceRecorder implements Recorder {
  constructor(
    private readonly shared: Shared,
    private readonly caller: Caller,
  ) {}

  describe(): Promise<Answer<ServiceDocument>> {
    return this.#answer(this.shared.describe);
  }

  async submit(body: Body, { kind, waitSeconds }: SubmitOptions = {}): Promise<Answer<StatusDocument>> {
    const { site, metrics, submissions, bundleWait } = this.shared;
    const stopTimer = metrics.latency.startTimer();
    const room = { limit: BODY.bytes, inHand: this.shared.recordsInHand, isFiling: true };
    const answer = await this.#withBody(body, room, async (bytes, client) => {
      const record = { body: bytes, kind, recorderDomain: site.recorderDomain };
      const checked = await site.checker.forFiling(record, "remembered");
      kind = checked.kind;
      const value = await submissions.submit(record, checked, client);
      return { status: value.dedup ? 200 : 201, value };
    });
    metrics.outcomes.inc({ kind: kind ?? "unknown", outcome: outcomeOf(answer.status, answer.error) });
    const secondsTaken = stopTimer();
    if (answer.error || !waitSeconds) return answer;
    try {
      const secondsLeft = Math.max(0, Math.min(waitSeconds, BUNDLE_WAIT.seconds) - secondsTaken);
      return { status: answer.status, value: await bundleWait.withBundle(answer.value, secondsLeft) };
    } catch (error) {
      // The record is filed all the same, so the error is only logged.
      this.#failed(error);
      return answer;
    }
  }

  /** Files each line of the body as `submit` would. Each line counts against the rate limit. */
  async submitMany(kind: Kind, texts: readonly string[] | ReadBody): Promise<Answer<BulkLine[]>> {
    const { site, clients, bulkInHand, metrics } = this.shared;
    try {
      const client = await clients.identify(this.caller, { isFiling: true });
      const body = await bytesOf(typeof texts === "function" ? texts : texts.join("\n"), BULK.bytes);
      const lines = linesOf(body);
      const value = await bulkInHand.admit(body.length + lines.length * REQUEST_OVERHEAD_BYTES, async () => {
        // A halt is no fault of any line, so the whole request gets its answer.
        await site.store.custody.requireNewest();
        const { allowed, refusal } = await clients.count(client, lines.length);
        const filed = await fileLines(this.shared, lines.slice(0, allowed), kind, client);
        return refusal ? [...filed, ...lines.slice(allowed).map(() => lineOf(refusal))] : filed;
      });
      for (const line of value) metrics.outcomes.inc({ kind, outcome: outcomeOf(line.http_status, line) });
      return { status: 200, value };
    } catch (error) {
      const failure = this.#failed(error);
      metrics.outcomes.inc({ kind, outcome: failure.code });
      return failure;
    }
  }

  status(address: string, { kind }: { kind?: Kind } = {}): Promise<Answer<StatusDocument>> {
    return this.#read(() => this.shared.reader.status({ address: addressIn(address), kind }));
  }

  bundle(address: string, { kind, record, pinned }: BundleOptions = {}): Promise<Answer<string>> {
    const text = async (isHolder: boolean) =>
      writeBundle(
        await this.shared.reader.bundle({ address: addressIn(address), kind, isHolder }, { pinned }),
      );
    if (record === undefined) return this.#read(() => text(false));
    return this.#withBody(record, { limit: BODY.bytes, inHand: this.shared.recordsInHand }, async (body) => {
      const { facts } = await this.shared.site.checker.forFiling({ body, kind }, new Map());
      if (facts?.address !== addressIn(address))
        throw new Failure(403, "private", "The record that was sent is not the one with this address.");
      return { status: 200, value: await text(true) };
    });
  }

  /** The record's own bytes, or with `sha256`, those of a file that it pins. */
  file({ kind, address }: FiledRecord, sha256?: string): Promise<Answer<StoredFile>> {
    return this.#read(() =>
      this.shared.reader.file({ kind, address: addressIn(address) }, sha256 && addressIn(sha256)),
    );
  }

  proof({ kind, address }: FiledRecord): Promise<Answer<Uint8Array>> {
    return this.#read(() => this.shared.reader.proof({ kind, address: addressIn(address) }));
  }

  locate(hash: string) {
    return this.#read(() => this.shared.reader.locate(hash));
  }

  list(domain?: string, cursor?: string): Promise<Answer<Listing>> {
    return this.#read(() => this.shared.catalogue.list({ domain, cursor }));
  }

  /** `sha256` is the hash that the sender says the file has. */
  attach(record: FiledRecord, file: Body, sha256?: string): Promise<Answer<PinnedFileDocument>> {
    const { site, additionsInHand: inHand } = this.shared;
    return this.#withBody(file, { limit: MAX_PINNED_BYTES, inHand }, async (content) =>
      attach(site, await this.#target(record), {
        sha256: sha256?.toLowerCase() ?? sha256Hex(content),
        content,
      }),
    );
  }

  /** Takes the URL, or the body of a request that holds it. */
  subscribe(record: FiledRecord, url: string | ReadBody): Promise<Answer<SubscriptionDocument>> {
    const { site, additionsInHand: inHand } = this.shared;
    return this.#withBody(url, { limit: BODY.bytes, inHand }, async (body) =>
      subscribe(site, await this.#target(record), typeof url === "string" ? url : urlToSubscribe(body)),
    );
  }

  feed(request: FeedRequest): Promise<Answer<FeedPage>> {
    const { clients, feed } = this.shared;
    return this.#answer(async () =>
      feed.page(request, await clients.identify(this.caller, { isFiling: false })),
    );
  }

  conduct(domain: string, sha256?: string): Promise<Answer<SignedWalk>> {
    const { clients, measurer } = this.shared;
    if (sha256 !== undefined) return this.#read(async () => measurer.earlier(domain, addressIn(sha256)));
    return this.#answer(async () => {
      const { name } = await clients.admit(this.caller, { isFiling: false });
      return measurer.current(domain, name);
    });
  }

  /** The key that signs this service's walks. */
  measurerKey(): Promise<Answer<KeyDocument>> {
    return this.#read(async () => keyDocument(await this.shared.measurer.publicKey()));
  }

  /** Counts one call against the caller's rate limit, for a way in that counts its calls itself. */
  countCall(): Promise<Answer<unknown> | undefined> {
    return this.shared.clients.admit(this.caller, { isFiling: false }).then(() => undefined, this.#failed);
  }

  /** For calls that `countCall` has admitted. */
  withoutRateLimit(): ServiceRecorder {
    return new ServiceRecorder(this.shared, { ...this.caller, isCounted: true });
  }

  async #target({ kind, address, identity }: FiledRecord): Promise<Target> {
    const filing = await this.shared.reader.filed({ address: addressIn(address), kind });
    return { facts: await storedFacts(filing), holderProof: identity };
  }

  #answer<T>(work: () => Promise<T>): Promise<Answer<T>> {
    return work().then((value) => ({ status: 200, value }), this.#failed);
  }

  #read<T>(work: () => Promise<T>): Promise<Answer<T>> {
    return this.#answer(() => this.shared.reads.admit(1, work));
  }

  async #withBody<T>(
    body: Body,
    { limit, inHand, isFiling = false }: { limit: number; inHand: Capacity; isFiling?: boolean },
    work: (bytes: Uint8Array, client: Client) => Promise<Answer<T>>,
  ): Promise<Answer<T>> {
    try {
      const client = await this.shared.clients.admit(this.caller, { isFiling });
      const bytes = await bytesOf(body, limit);
      return await inHand.admit(bytes.length + REQUEST_OVERHEAD_BYTES, () => work(bytes, client));
    } catch (error) {
      return this.#failed(error);
    }
  }

  readonly #failed = (error: unknown) => failureOf(error, this.shared.logger);
}

async function bytesOf(body: Body, limit: number): Promise<Uint8Array> {
  const bytes =
    typeof body === "function" ? await body(limit) : typeof body === "string" ? toUtf8(body) : body;
  if (bytes.length > limit) throw tooLarge(limit);
  return bytes;
}

function addressIn(text: string): string {
  if (!HEX_32_BYTES.test(text.toLowerCase())) throw notFound("An address is a SHA-256 in 64 hex digits.");
  return text.toLowerCase();
}

function outcomeOf(
  httpStatus: number,
  { error, status }: Pick<BulkLine, "error"> & { status?: string | null } = {},
): string {
  if (!error) return httpStatus === 201 ? "filed" : "dedup";
  if (error !== "key_url_unreachable") return error;
  return status ? "parked" : "parking_full";
}
