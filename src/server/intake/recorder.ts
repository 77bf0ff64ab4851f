// The service with no transport. Every way in is a thin layer over this, so its limits and rules exist once.
import type { Logger } from "pino";
import * as v from "valibot";
import {
  type BulkLine,
  type FeedPage,
  type PinnedFileDocument,
  type StatusDocument,
  type SubscriptionDocument,
  SubscriptionRequestShape,
} from "../../core/api/documents.js";
import type { Answer, Recorder } from "../../core/api/recorder.js";
import { HEX_32_BYTES, toUtf8 } from "../../core/base/encoding.js";
import { readJson } from "../../core/base/json.js";
import type { SignedWalk } from "../../core/conduct/walk.js";
import { type KeyDocument, keyDocument } from "../../core/records/agreement/key-set.js";
import { writeBundle } from "../../core/records/bundle.js";
import type { Kind } from "../../core/records/format.js";
import type { Measurer } from "../conduct/measurer.js";
import type { Metrics } from "../http/metrics.js";
import { PINNED } from "../store/pins.js";
import { attach, subscribe, type Target } from "./additions.js";
import { fileLines, lineOf, linesOf } from "./bulk.js";
import type { BundleWait } from "./bundle-wait.js";
import type { Capacity } from "./capacity.js";
import type { Caller, Client, Clients } from "./clients.js";
import { badRequest, Failure, failureOf, notFound } from "./failure.js";
import type { Feed, FeedRequest } from "./feed.js";
import { BODY, BULK, BUNDLE_WAIT, REQUEST_OVERHEAD_BYTES, tooLarge } from "./limits.js";
import type { Reader } from "./reader.js";
import { type Site, storedFacts } from "./status.js";
import type { Submissions } from "./submissions.js";

/** A function is called only once the caller is admitted, so that a refused caller's body is never held. */
export type Body = string | Uint8Array | ((limit: number) => Promise<Uint8Array>);

type SubmitOptions = { kind?: Kind; waitSeconds?: number };
type BundleOptions = { kind?: Kind; record?: Body; pinned?: boolean };
type AddOptions = { kind?: Kind; holderProof?: string };

/** What the recorders of all callers share. */
export interface Shared {
  site: Site;
  clients: Clients;
  reads: Capacity;
  recordsInHand: Capacity;
  additionsInHand: Capacity;
  bulkInHand: Capacity;
  bundleWait: BundleWait;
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
  async submitLines(read: (limit: number) => Promise<Uint8Array>, kind: Kind): Promise<Answer<BulkLine[]>> {
    const { clients, bulkInHand, metrics } = this.shared;
    try {
      const client = await clients.identify(this.caller, { isFiling: true });
      const body = await read(BULK.bytes);
      const lines = linesOf(body);
      const value = await bulkInHand.admit(body.length + lines.length * REQUEST_OVERHEAD_BYTES, async () => {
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

  /** Keeps a file that the record pins. */
  attach(
    address: string,
    sha256: string,
    body: Body,
    options: AddOptions,
  ): Promise<Answer<PinnedFileDocument>> {
    return this.#withBody(
      body,
      { limit: PINNED.fileBytes, inHand: this.shared.additionsInHand },
      async (content) =>
        attach(this.shared.site, await this.#target(address, options), {
          sha256: sha256.toLowerCase(),
          content,
        }),
    );
  }

  subscribe(address: string, body: Body, options: AddOptions): Promise<Answer<SubscriptionDocument>> {
    return this.#withBody(body, { limit: BODY.bytes, inHand: this.shared.additionsInHand }, async (bytes) => {
      const target = await this.#target(address, options);
      const { value } = readJson(bytes);
      if (!v.is(SubscriptionRequestShape, value))
        throw badRequest('The body must be JSON such as {"url": "https://shop.example/hook"}.');
      return subscribe(this.shared.site, target, value.url);
    });
  }

  async feed(request: FeedRequest): Promise<Answer<FeedPage>> {
    const { clients, feed } = this.shared;
    try {
      return {
        status: 200,
        value: await feed.page(request, await clients.identify(this.caller, { isFiling: false })),
      };
    } catch (error) {
      return this.#failed(error);
    }
  }

  async conduct(domain: string, sha256?: string): Promise<Answer<SignedWalk>> {
    const { clients, measurer } = this.shared;
    if (sha256 !== undefined) return this.#read(async () => measurer.earlier(domain, addressIn(sha256)));
    try {
      const { name } = await clients.admit(this.caller, { isFiling: false });
      return { status: 200, value: await measurer.current(domain, name) };
    } catch (error) {
      return this.#failed(error);
    }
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

  async #target(address: string, { kind, holderProof }: AddOptions): Promise<Target> {
    const filing = await this.shared.reader.filed({ address: addressIn(address), kind });
    return { facts: storedFacts(filing), holderProof };
  }

  #read<T>(work: () => Promise<T>): Promise<Answer<T>> {
    return this.shared.reads.admit(1, work).then((value) => ({ status: 200, value }), this.#failed);
  }

  async #withBody<T>(
    body: Body,
    { limit, inHand, isFiling = false }: { limit: number; inHand: Capacity; isFiling?: boolean },
    work: (bytes: Uint8Array, client: Client) => Promise<Answer<T>>,
  ): Promise<Answer<T>> {
    try {
      const client = await this.shared.clients.admit(this.caller, { isFiling });
      const bytes =
        typeof body === "function" ? await body(limit) : typeof body === "string" ? toUtf8(body) : body;
      if (bytes.length > limit) throw tooLarge(limit);
      return await inHand.admit(bytes.length + REQUEST_OVERHEAD_BYTES, () => work(bytes, client));
    } catch (error) {
      return this.#failed(error);
    }
  }

  readonly #failed = (error: unknown) => failureOf(error, this.shared.logger);
}

export function addressIn(text: string): string {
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
