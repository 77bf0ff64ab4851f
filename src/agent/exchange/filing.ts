// From a record with both signatures to a saved bundle, and later to one with a confirmed block.
import { setTimeout as sleep } from "node:timers/promises";
import { ChirographClient, type Evidence, ServiceError } from "../../client/client.js";
import type { StatusDocument } from "../../core/api/documents.js";
import { messageOf } from "../../core/base/display.js";
import { readShape, valueOrThrow } from "../../core/base/shape.js";
import { describeBlock, parseHeader } from "../../core/ots/block-header.js";
import { type Bundle, BundleShape } from "../../core/records/bundle.js";
import { Unreachable } from "../../net/unreachable.js";
import type { BundleReport } from "../../verify/report.js";
import type { ConfirmedBlock } from "../../verify/trust.js";
import { verifyBundle } from "../../verify/verify.js";
import type { PartyContext } from "../context.js";
import { type Deal, keysOf, pinsOf, readDeal } from "./deal.js";
import { pauseAfter } from "./pacing.js";

/** A verified bundle that holds both cards and both conduct records. */
export interface SavedEvidence extends Evidence {
  /** The filed record, with both signatures. */
  record: string;
  /** Where the bundle is saved. */
  file: string;
}

export interface ServiceOptions {
  server: string;
  token: string | undefined;
  logKey: string | string[] | undefined;
}

/** For work that no caller waits on. It holds the exchange's lock, which others wait a minute for. */
const REFILING_SECONDS = 30;

const partsOf = (bundle: string): Bundle => valueOrThrow(readShape(BundleShape, bundle));
const progressOf = ({ ots, bitcoin }: Bundle) => (bitcoin ? 2 : ots ? 1 : 0);
const filesIn = ({ pinned }: BundleReport) => pinned.filter(({ held }) => held).length;

/** Callers of `file` and `complete` hold the exchange's lock. */
export class Filing {
  constructor(
    private readonly party: PartyContext,
    private readonly service: ServiceOptions,
  ) {}

  /** The saved bundle. If there is none, files the record and its pinned files, for at most `seconds`. */
  async file(record: string, seconds: number, signal: AbortSignal): Promise<SavedEvidence> {
    const { folder, profile, emit } = this.party;
    const deal = readDeal(record, profile);
    const saved = await this.#saved(deal);
    if (saved) return saved;

    const { address, bundle } = await this.#record(deal, seconds, signal);
    await folder.saveBundle(address, bundle);
    await folder.write(deal.id, "filed", address);
    const evidence = await this.#evidenceOf(deal, address, bundle);
    emit({
      type: "filed",
      signing_sha256: deal.id,
      file: evidence.file,
      message: `Filed ${deal.id}: ${evidence.file}`,
    });
    return evidence;
  }

  /** Saves a newer bundle if the service has one. Once its block is confirmed, the exchange is over. */
  async complete(record: string, signal: AbortSignal): Promise<SavedEvidence> {
    const { folder, profile, emit } = this.party;
    const deal = readDeal(record, profile);
    const saved = await this.file(record, REFILING_SECONDS, signal);
    const { address } = saved;
    const bundle = await this.#newestBundle(deal, saved, signal);
    const { bitcoin } = partsOf(bundle);
    // A block that is not confirmed yet may replace no block, but never another block.
    if (!partsOf(saved.bundle).bitcoin) await this.#replace(deal, saved, bundle);
    if (!bitcoin) return this.#evidenceOf(deal, address, bundle);

    // From the party's own source: the service could have made the header up.
    const block = await this.party.blockAt(bitcoin.height, signal);
    const evidence = await this.#evidenceOf(deal, address, bundle, block);
    if (!evidence.report.block)
      throw new Unreachable(`The bundle's block is not confirmed. ${evidence.report.checks.time.why}`);
    if (partsOf(saved.bundle).bitcoin) await this.#replace(deal, saved, bundle);
    if (await folder.clearPending(deal.id))
      emit({
        type: "anchored",
        signing_sha256: deal.id,
        file: evidence.file,
        message: `Anchored ${deal.id} in ${describeBlock(block)}: ${evidence.file}`,
      });
    return evidence;
  }

  /** Over a wait of hours, a service or a Bitcoin source that fails is no reason to give up. */
  async untilAnchored({ id }: Deal, record: string, signal: AbortSignal): Promise<SavedEvidence> {
    const { folder, emit } = this.party;
    const start = performance.now();
    for (;;) {
      try {
        const evidence = await folder.withExchange(id, () => this.complete(record, signal));
        if (evidence.report.block) return evidence;
      } catch (error) {
        signal.throwIfAborted();
        emit({
          type: "problem",
          signing_sha256: id,
          message: `Could not finish ${id} yet: ${messageOf(error)}`,
        });
      }
      await sleep(pauseAfter(performance.now() - start), undefined, { signal });
    }
  }

  async #saved(deal: Deal): Promise<SavedEvidence | undefined> {
    const { folder } = this.party;
    const address = await folder.read(deal.id, "filed");
    const bundle = address && (await folder.readBundle(address));
    if (!address || !bundle || readShape(BundleShape, bundle).fault) return undefined;
    const evidence = await this.#evidenceOf(deal, address, bundle);
    return evidence.report.verdict === "failed" ? undefined : evidence;
  }

  /** The service's bundle if it is further on than the saved one, and otherwise the saved one. */
  async #newestBundle(deal: Deal, saved: SavedEvidence, signal: AbortSignal): Promise<string> {
    const { address, record } = saved;
    const client = this.#client(signal);
    const held = partsOf(saved.bundle);
    // For a service that has lost the record or its files, as after a restore from a backup.
    const fileAgain = () => this.#record({ ...deal, text: record }, REFILING_SECONDS, signal);
    const status = await client.status(address).catch(async (error) => {
      if (!(error instanceof ServiceError) || error.code !== "not_found") throw error;
      await fileAgain();
    });
    if (!status || !hasMore(status, held)) return saved.bundle;

    const fetched = await client.fetchEvidence(address, { record, ...this.#trusted(deal) });
    const { bundle } = filesIn(fetched.report) < filesIn(saved.report) ? await fileAgain() : fetched;
    return progressOf(partsOf(bundle)) < progressOf(held) ? saved.bundle : bundle;
  }

  async #replace({ id }: Deal, saved: SavedEvidence, bundle: string): Promise<void> {
    if (bundle === saved.bundle) return;
    const { folder } = this.party;
    const [earlier, later] = [partsOf(saved.bundle), partsOf(bundle)];
    // The service has signed two histories, and the earlier bundle is the proof of that.
    if (earlier.note !== later.note || earlier.log.index !== later.log.index)
      await folder.write(id, "earlier-filing.json", saved.bundle);
    await folder.saveBundle(saved.address, bundle);
  }

  async #record(deal: Deal, seconds: number, signal: AbortSignal) {
    const files = await this.party.folder.files(pinsOf(deal));
    const deadline = new AbortController();
    const late = new Unreachable(`The service gave no bundle in ${seconds} seconds.`);
    const timer = setTimeout(() => deadline.abort(late), seconds * 1000);
    try {
      return await this.#client(AbortSignal.any([signal, deadline.signal])).record(deal.text, {
        files,
        ...this.#trusted(deal),
      });
    } catch (error) {
      throw deadline.signal.aborted ? late : error;
    } finally {
      clearTimeout(timer);
    }
  }

  async #evidenceOf(
    deal: Deal,
    address: string,
    bundle: string,
    block?: ConfirmedBlock,
  ): Promise<SavedEvidence> {
    const { record, log } = partsOf(bundle);
    // With no key of the party's own, a bundle was saved only if the service named this key as its own.
    const { keys, logKey = log.key } = this.#trusted(deal);
    const report = await verifyBundle(bundle, { keys, logKey, block });
    return { address, record, bundle, logKey: log.key, file: this.party.folder.bundlePath(address), report };
  }

  /** The party has seen both keys in the record served by their domains. */
  #trusted(deal: Deal) {
    return { keys: keysOf(deal), logKey: this.service.logKey };
  }

  #client(signal: AbortSignal): ChirographClient {
    return new ChirographClient(this.service.server, {
      token: this.service.token,
      patienceSeconds: REFILING_SECONDS,
      signal,
    });
  }
}

/** Also true if the service names another block, as it does after a reorganisation of the chain. */
const hasMore = ({ bitcoin, calendars }: StatusDocument, held: Bundle) =>
  bitcoin
    ? !held.bitcoin || parseHeader(held.bitcoin.header).hash !== bitcoin.hash
    : !held.ots && Boolean(calendars?.length);
