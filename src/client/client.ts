import { setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import type {
  FeedPage,
  ServiceDocument,
  StatusDocument,
  SubscriptionDocument,
} from "../core/api/documents.js";
import type { Answer } from "../core/api/recorder.js";
import { messageOf } from "../core/base/display.js";
import { HEX_32_BYTES, toBase64 } from "../core/base/encoding.js";
import { InputError, naming } from "../core/base/errors.js";
import { sha256Hex } from "../core/base/platform.js";
import { readShape } from "../core/base/shape.js";
import type { SignedWalk } from "../core/conduct/walk.js";
import { BundleShape, writeBundle } from "../core/records/bundle.js";
import type { RetryOptions } from "../net/retry.js";
import { Unreachable } from "../net/unreachable.js";
import type { BundleReport } from "../verify/report.js";
import type { VerifyOptions } from "../verify/trust.js";
import { verifyBundle } from "../verify/verify.js";
import {
  type FeedOptions,
  type FeedReader,
  HttpRecorder,
  isParked,
  ServiceError,
  withRetries,
} from "./http-recorder.js";
import type { IdentifiedRecord } from "./records.js";
import { identify, pinnedBytes } from "./records.js";
import type { WebhookReceiver } from "./webhook-receiver.js";

export { ServiceError };

type Content = string | Uint8Array;

export interface ClientOptions extends RetryOptions {
  /** For a service that files only for its customers. CHIROGRAPH_TOKEN by default. */
  token?: string;
}

export interface WaitOptions {
  /** `sealed` takes about a second. `stamped`, the default, gives a pending proof within a minute or so. `anchored` takes hours. */
  until?: "sealed" | "stamped" | "anchored";
  onStatus?: (status: StatusDocument) => void;
  /** With `anchored`: waits for the service's webhook, and polls if it cannot subscribe. */
  webhooks?: WebhookReceiver;
}

/** Without `logKey`, the bundle is checked against the key that the service says is its own. */
export type EvidenceOptions = Pick<VerifyOptions, "logKey" | "keys">;

export interface Evidence {
  /** Of the filing, which for a duplicate is the first. */
  address: string;
  /** The bundle's text, with the pinned files that the service holds. */
  bundle: string;
  /** No check failed, and `log` is ok. `time` stays unchecked until you confirm a block. */
  report: BundleReport;
  /** The key that signed the bundle's checkpoint. Keep it with the bundle. */
  logKey: string;
}

const ENDINGS = ["expired", "refused"];
/** The longest that the service holds an answer for its bundle. */
const MAX_WAIT_SECONDS = 10;

/** The log keys that each service has lately named as its own, so that it is not asked again for each bundle. */
const announcedKeys = new LRUCache<string, true>({ max: 64, ttl: 60_000 });

export class ChirographClient {
  readonly #service: HttpRecorder;
  readonly #options: ClientOptions;

  constructor(url: string, options: ClientOptions = {}) {
    this.#service = new HttpRecorder(url, options);
    this.#options = options;
  }

  describe(): Promise<ServiceDocument> {
    return this.#ask((service) => service.describe());
  }

  /**
   * Sends an agreement's or a receipt's canonical bytes. The status is `waiting_for_key` if it was parked.
   * It has a `bundle` if the record was sealed within `waitSeconds`.
   */
  async submit(record: Content, { waitSeconds }: { waitSeconds?: number } = {}): Promise<StatusDocument> {
    return this.#submit(identify(record), waitSeconds);
  }

  async #submit({ kind, text, address }: IdentifiedRecord, waitSeconds?: number): Promise<StatusDocument> {
    try {
      return await this.#ask((service) => service.submit(text, { kind, waitSeconds }));
    } catch (error) {
      if (!(error instanceof ServiceError) || !isParked(error.document)) throw error;
      this.#options.onRetry?.(`${error.document.key_url}: ${error.message}`, 0);
      return this.status(address);
    }
  }

  /** Files a signed record and the files that it pins, and gives a verified bundle that holds them. Safe to repeat. */
  async record(
    record: Content,
    { files = [], ...trusted }: EvidenceOptions & { files?: readonly Content[] } = {},
  ): Promise<Evidence> {
    const own = identify(record);
    const pinned = await Promise.all(
      files.map((file, i) => naming(`files[${i}]`, () => pinnedBytes(own, file))),
    );
    let status = await this.#submit(own, MAX_WAIT_SECONDS);
    if (!status.record_canonical || !status.filed_at) {
      await this.waitForProof(status.canonical_sha256, { until: "sealed" });
      // Only the answer to a POST shows a private record's first filing.
      status = await this.#submit(own, MAX_WAIT_SECONDS);
    }
    const filed =
      (status.record_canonical ?? own.text) === own.text ? own : identify(status.record_canonical ?? "");
    if (filed.identity !== own.identity) throw badBundle("It is another record's.");

    const given = new Map(pinned.map((file) => [sha256Hex(file), file]));
    const held = (status.pinned ?? []).flatMap(({ sha256, held }) => (held ? sha256 : []));
    for (const [sha256, file] of given)
      if (!held.includes(sha256)) await this.#ask((service) => service.attach(filed, file));
    // The bundle in the answer lacks only the pinned files, so there is nothing to download if they are all at hand.
    if (status.bundle && (given.size === 0 || held.every((sha256) => given.has(sha256)))) {
      const encoded = Object.fromEntries([...given].map(([sha256, file]) => [sha256, toBase64(file)]));
      const bundle = given.size > 0 ? { ...status.bundle, pinned: encoded } : status.bundle;
      return this.checkEvidence(writeBundle(bundle), filed.address, trusted);
    }
    const evidence = await this.fetchEvidence(filed.address, { record: filed.text, ...trusted });
    const isHeld = (hash: string) =>
      evidence.report.pinned.some(({ sha256, held }) => held && sha256 === hash);
    if (![...given.keys()].every(isHeld)) throw badBundle("It lacks a file that was attached.");
    return evidence;
  }

  /** Stores a file that a filed record pins. After a duplicate, give the first filing's `record_canonical`. */
  async attach(record: Content, file: Content): Promise<void> {
    const facts = identify(record);
    const bytes = pinnedBytes(facts, file);
    await this.#ask((service) => service.attach(facts, bytes));
  }

  /** Asks for webhooks about a filed record. For a private one, only a call that shows the `record` is confirmed. */
  async subscribe(address: string, url: string, record?: Content): Promise<SubscriptionDocument> {
    const { kind } = await this.status(address);
    const identity = record === undefined ? undefined : identify(record).identity;
    return this.#ask((service) => service.subscribe({ kind, address, identity }, url));
  }

  async status(address: string): Promise<StatusDocument> {
    if (!HEX_32_BYTES.test(address.toLowerCase()))
      throw new InputError("bad_option", "An address is a SHA-256 in 64 hex digits.");
    return this.#ask((service) => service.status(address));
  }

  /**
   * One page of the agreements that name a party, private ones too, and of the statements about them. Keep its `cursor`
   * for the next call. Only the last page has `complete_until`.
   */
  feed(party: FeedReader, options?: FeedOptions): Promise<FeedPage> {
    return this.#ask((service) => service.feed(party, options));
  }

  /** The service's signed walk of a domain whose card names it. With `sha256`, an earlier one. `readWalk` checks it. */
  conduct(domain: string, sha256?: string): Promise<SignedWalk> {
    return this.#ask((service) => service.conduct(domain, sha256));
  }

  /** Follows a duplicate to its first filing, and throws if a parked record ends unfiled. */
  async waitForProof(
    address: string,
    { until = "stamped", onStatus, webhooks }: WaitOptions = {},
  ): Promise<StatusDocument> {
    const timer = new StatusTimer(this.#options.signal);
    let last: StatusDocument | undefined;
    try {
      for (;;) {
        const status = await this.status(last?.duplicate_of ?? last?.canonical_sha256 ?? address).catch(
          (error) => {
            // A restart in the middle of a wait of hours is no reason to give up.
            if (!last || !isOutage(error)) throw error;
            this.#options.onRetry?.(error.message, timer.seconds);
          },
        );
        if (status) {
          last = status;
          onStatus?.(status);
          if (hasReached(status, until)) return status;
          if (ENDINGS.includes(status.status)) throw neverFiled(status);
          if (webhooks && until === "anchored" && status.filed_at && !timer.isListening)
            await timer.listen(webhooks, status.canonical_sha256, this.#trySubscribing(status, webhooks.url));
        }
        await timer.wait({ hasFailed: !status });
      }
    } finally {
      timer.stop();
    }
  }

  /**
   * A bundle's text, once it is seen to be this record's and to fail no check. That shows a sound download;
   * only `verifyBundle` with inputs of your own shows more. A private record needs `record`.
   */
  async fetchBundle(address: string, record?: Content): Promise<string> {
    const text = await this.#download(address, record);
    requireSound(await verifyBundle(text), address);
    return text;
  }

  /** The newest bundle with its pinned files, verified against a log key. A private record needs `record`. */
  async fetchEvidence(
    address: string,
    { record, ...trusted }: EvidenceOptions & { record?: Content } = {},
  ): Promise<Evidence> {
    return this.checkEvidence(await this.#download(address, record, { pinned: true }), address, trusted);
  }

  async #download(address: string, shown?: Content, { pinned = false } = {}): Promise<string> {
    const facts = shown === undefined ? undefined : identify(shown);
    const { kind } = facts ?? (await this.status(address));
    // A POST counts against the rate limit, so a record is shown only where it must be.
    const record = facts?.visibility === "private" ? facts.text : undefined;
    return this.#ask((service) => service.bundle(address, { kind, record, pinned }));
  }

  /** Verifies a bundle that came in another answer, such as the feed, as `fetchEvidence` would. */
  async checkEvidence(bundle: string, address: string, trusted: EvidenceOptions = {}): Promise<Evidence> {
    const shaped = readShape(BundleShape, bundle);
    if (shaped.fault) throw badBundle(shaped.fault.why);
    const logKey = shaped.value.log.key;
    if (!trusted.logKey && !(await this.#isServiceKey(logKey)))
      throw badBundle("It is signed by another key than the service's own.");
    const report = await verifyBundle(bundle, { keys: trusted.keys, logKey: trusted.logKey || logKey });
    requireSound(report, address);
    if (report.checks.log.result !== "ok") throw new InputError("wrong_key", report.checks.log.why);
    return { address: address.toLowerCase(), bundle, report, logKey };
  }

  /** An old bundle keeps the key that signed it, even after the log has replaced that key. */
  async #isServiceKey(logKey: string): Promise<boolean> {
    const name = `${this.#service.url} ${logKey}`;
    if (announcedKeys.has(name)) return true;
    const isOwn =
      (await this.describe()).log_key === logKey ||
      ((await this.#service.logKeys()).value?.keys.some(({ key }) => key === logKey) ?? false);
    if (isOwn) announcedKeys.set(name, true);
    return isOwn;
  }

  async #trySubscribing({ kind, canonical_sha256: address }: StatusDocument, url: string) {
    const answer = await this.#service.subscribe({ kind, address }, url).catch((error) => messageOf(error));
    const why = typeof answer === "string" ? answer : answer.error?.why;
    if (why) this.#options.onRetry?.(`Could not subscribe, so the status will be polled. ${why}`, 0);
    return typeof answer === "string" ? undefined : answer.value;
  }

  #ask<T>(call: (service: HttpRecorder) => Promise<Answer<T>>): Promise<T> {
    return withRetries(() => call(this.#service), this.#options);
  }
}

const hasReached = ({ log, calendars, bitcoin }: StatusDocument, stage: NonNullable<WaitOptions["until"]>) =>
  Boolean(bitcoin || { sealed: log, stamped: calendars?.length, anchored: false }[stage]);

/** A proxy answers 502 or 503 while the service behind it restarts. */
const isOutage = (error: unknown) =>
  error instanceof Unreachable || (error instanceof ServiceError && error.status >= 500);

const neverFiled = ({ status, codes }: StatusDocument) =>
  new ServiceError(200, {
    error: status,
    why: `The record was not filed: ${status} (${codes?.join(", ")}).`,
  });

const badBundle = (why: string) =>
  new ServiceError(200, { error: "bad_bundle", why: `The service sent a bad bundle. ${why}` });

function requireSound({ checks, canonical_sha256 }: BundleReport, address: string): void {
  const fault = Object.values(checks).find(({ result }) => result === "failed");
  if (fault) throw badBundle(fault.why);
  if (canonical_sha256 !== address.toLowerCase()) throw badBundle("It is another record's.");
}

const POLL_SECONDS = { first: 0.2, growth: 1.2, longest: 30 };
/** A delivery can be lost, so even a subscriber looks now and then. */
const SUBSCRIBED_POLL_SECONDS = 600;

/** Says when to look at a record's status again: at growing intervals, or when a webhook comes. */
class StatusTimer {
  seconds = POLL_SECONDS.first;
  #isSubscribed = false;
  #delivered = new AbortController();
  #stopListening: (() => void) | undefined;

  constructor(private readonly signal: AbortSignal | undefined) {}

  get isListening(): boolean {
    return this.#stopListening !== undefined;
  }

  /** If there is no subscription, or the service did not confirm it, polling goes on as before. */
  async listen(
    receiver: WebhookReceiver,
    address: string,
    subscribing: Promise<SubscriptionDocument | undefined>,
  ): Promise<void> {
    const secret = subscribing.then((subscription) => subscription?.secret);
    this.#stopListening = receiver.listen(address, { secret, onDelivery: () => this.#delivered.abort() });
    this.#isSubscribed = (await subscribing)?.confirmed === true;
  }

  /** After a look that failed, the next comes soon, since its webhook may be spent. */
  async wait({ hasFailed }: { hasFailed: boolean }): Promise<void> {
    const seconds = this.#isSubscribed && !hasFailed ? SUBSCRIBED_POLL_SECONDS : this.seconds;
    const signal = AbortSignal.any([this.#delivered.signal, ...(this.signal ? [this.signal] : [])]);
    await sleep(seconds * 1000, undefined, { signal }).catch((error) => {
      if (this.signal?.aborted) throw error;
    });
    this.#delivered = new AbortController();
    this.seconds = Math.min(this.seconds * POLL_SECONDS.growth, POLL_SECONDS.longest);
  }

  stop(): void {
    this.#stopListening?.();
  }
}
