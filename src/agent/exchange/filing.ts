// From a record with all its signatures to a saved bundle, and later to one with a confirmed block.
import { bundlePath, readSavedBundle, saveBundle } from "../../auditor/evidence-folder.js";
import type { Evidence } from "../../client/client.js";
import { confirmBlock } from "../../client/look-ups.js";
import { hasCode } from "../../core/base/errors.js";
import { parseCheckpoint } from "../../core/log/checkpoint.js";
import { type Block, describeBlock } from "../../core/ots/block-header.js";
import { type Bundle, writeBundle } from "../../core/records/bundle.js";
import { readFilingNote } from "../../core/records/filing-note.js";
import { retrying } from "../../net/retry.js";
import { Unreachable } from "../../net/unreachable.js";
import { verifyBundle } from "../../verify/verify.js";
import type { PartyBase } from "../context.js";
import { statementsOf } from "../deal.js";
import { FOLLOW_UP_BACKOFF, STAGES } from "../ledger/books.js";
import { type DealEntry, idOf, markFiled, offerIn, recordIn, utc } from "../ledger/entry.js";

/** A verified bundle, with the files that its record pins. */
export interface SavedEvidence extends Evidence {
  /** The filed record, with all its signatures. */
  record: string;
  /** Where the bundle is saved. */
  file: string;
}

/** For work that no caller waits on. */
const BACKGROUND_SECONDS = 30;

/** Only for a bundle that has been verified, and so has this shape. */
export const partsOf = (bundle: string): Bundle => JSON.parse(bundle);
const stageOf = ({ ots }: Bundle) => (ots ? STAGES.stamped : STAGES.sealed);
const progressOf = ({ ots, bitcoin }: Bundle) => (bitcoin ? 2 : ots ? 1 : 0);
const signaturesIn = ({ witnessed }: Bundle) =>
  witnessed ? parseCheckpoint(witnessed.checkpoint).signatures.length : 0;
/** Positive if the first bundle proves more than the second, and negative if less. Two different blocks do not compare. */
const gainOf = (a: Bundle, b: Bundle) =>
  progressOf(a) - progressOf(b) ||
  (a.bitcoin?.header === b.bitcoin?.header ? signaturesIn(a) - signaturesIn(b) : 0);
const filesIn = ({ pinned }: Bundle) => Object.keys(pinned ?? {}).length;

/** Each call takes a deal, and the signing hash of one of its offers or the address of one of its statements. */
export class Filing {
  /** How many calls in this process are at work on each record. */
  readonly #inProgress = new Map<string, number>();

  constructor(private readonly party: PartyBase) {}

  isInProgress(hash: string): boolean {
    return this.#inProgress.has(hash);
  }

  /** Keeps the background from fetching a bundle that this work is about to get. */
  async whileInProgress<T>(hash: string, work: () => Promise<T>): Promise<T> {
    this.#inProgress.set(hash, (this.#inProgress.get(hash) ?? 0) + 1);
    return work().finally(() => {
      const others = (this.#inProgress.get(hash) ?? 1) - 1;
      if (others > 0) this.#inProgress.set(hash, others);
      else this.#inProgress.delete(hash);
    });
  }

  /** False if the service says that it has nothing beyond this stage. That costs far less than a bundle. */
  async mayHaveMore(deal: DealEntry, hash: string, stage: number, signal: AbortSignal): Promise<boolean> {
    // A statement has no status to ask for.
    const address = offerIn(deal, hash)?.filed?.address;
    if (!address) return true;
    const status = await this.party
      .service({ signal, patienceSeconds: 0 })
      .status(address)
      .catch(() => undefined);
    return !status || Boolean(status.bitcoin ?? (stage < STAGES.stamped && status.calendars?.length));
  }

  /** The saved bundle. If there is none, files the record and its pinned files, for at most `seconds`. */
  async file(
    deal: DealEntry,
    hash: string,
    signal: AbortSignal,
    seconds = BACKGROUND_SECONDS,
  ): Promise<{ evidence: SavedEvidence; entry: DealEntry }> {
    return this.whileInProgress(hash, async () => {
      const saved = await this.#saved(recordIn(deal, hash).filed?.address);
      const fetched = saved ?? (await this.#fetch(deal, hash, signal, seconds));
      const parts = partsOf(fetched.bundle);
      const evidence = saved ?? (await this.#save(fetched, parts));
      return { evidence, entry: await this.#noteSaved(deal, hash, evidence, parts) };
    });
  }

  /** Saves a newer bundle if the service has one. Once its block is confirmed, the record needs nothing more. */
  async complete(
    deal: DealEntry,
    hash: string,
    signal: AbortSignal,
  ): Promise<SavedEvidence & { hasProgressed: boolean }> {
    const { ledger, emit } = this.party;
    const { evidence: saved, entry } = await this.file(deal, hash, signal);
    const held = partsOf(saved.bundle);
    const fetched = await this.#newest(entry, hash, saved, signal);
    const parts = partsOf(fetched.bundle);
    const gain = gainOf(parts, held);
    const isFurther = gain > 0;
    // A block that is not confirmed yet may replace no block, but never another block.
    const current = isFurther ? await this.#save(fetched, parts) : saved;
    if (isFurther) await ledger.transaction((books) => books.advance(hash, stageOf(parts)));
    const [bundle, { bitcoin }] = parts.bitcoin && gain >= 0 ? [fetched.bundle, parts] : [saved.bundle, held];
    if (!bitcoin) return { ...current, hasProgressed: isFurther };

    // From the party's own source: the service could have made the header up.
    const block = await confirmBlock(bitcoin.height, { environment: this.party.environment, signal });
    const evidence = await this.#verified(saved.address, bundle, block);
    if (!evidence.report.block)
      throw new Unreachable(`The bundle's block is not confirmed. ${evidence.report.checks.time.why}`);
    if (bundle !== current.bundle) await this.#save(evidence, parts);
    const wasPending = await ledger.transaction(async (books) => {
      await books.noteBlock(bitcoin.height);
      return (await books.advance(hash, "done")) !== undefined;
    });
    if (wasPending) {
      const message = `Anchored ${hash} in ${describeBlock(block)}: ${evidence.file}`;
      emit({ type: "anchored", deal: idOf(entry), signing_sha256: hash, file: evidence.file, message });
    }
    return { ...evidence, hasProgressed: true };
  }

  /** Over a wait of hours, a service or a Bitcoin source that fails is no reason to give up. */
  untilAnchored(deal: DealEntry, hash: string, signal: AbortSignal): Promise<SavedEvidence> {
    const notYet = new Unreachable("There is no block yet.");
    const attempt = async () => {
      const { hasProgressed: _, ...evidence } = await this.complete(deal, hash, signal);
      if (evidence.report.block) return evidence;
      throw notYet;
    };
    const shouldRetry = (error: Error) => {
      const message = `Could not finish ${hash} yet: ${error.message}`;
      if (error !== notYet)
        this.party.emit({ type: "problem", deal: idOf(deal), signing_sha256: hash, message });
      return !hasCode(error, "erased");
    };
    return retrying(attempt, { ...FOLLOW_UP_BACKOFF, patienceSeconds: Infinity, signal, shouldRetry });
  }

  async #noteSaved(
    deal: DealEntry,
    hash: string,
    evidence: SavedEvidence,
    parts: Bundle,
  ): Promise<DealEntry> {
    const { ledger, folder, domain, emit } = this.party;
    const { address, record, file } = evidence;
    const filed = { address, at: utc(readFilingNote(parts.note).filed_at) };
    let stageBefore: number | undefined;
    const entry = await ledger.change(deal.key, async (entry, books) => {
      if (markFiled(entry, hash, record, filed)) await books.addPending(hash, entry.key);
      stageBefore = await books.advance(hash, stageOf(parts));
    });
    if (stageBefore !== STAGES.unsaved) return entry;
    // Only now has a statement's signature been checked.
    const statement = statementsOf(entry, folder).find((each) => each.address === hash);
    const about = { deal: idOf(entry), file };
    if (!statement)
      emit({ type: "filed", ...about, signing_sha256: hash, message: `Filed ${hash}: ${file}` });
    else if (statement.by !== domain) {
      const message = `${statement.by} stated "${statement.type}" about the deal ${about.deal}: ${file}`;
      emit({ type: "statement", ...about, signing_sha256: statement.agreement, statement, message });
    }
    return entry;
  }

  async #saved(address: string | undefined): Promise<SavedEvidence | undefined> {
    const bundle = address && (await readSavedBundle(bundlePath(this.party.folder, address)));
    if (!address || !bundle) return undefined;
    const evidence = await this.#verified(address, writeBundle(bundle));
    const { checks, canonical_sha256 } = evidence.report;
    const isSound =
      canonical_sha256 === address && Object.values(checks).every(({ result }) => result !== "failed");
    return isSound ? evidence : undefined;
  }

  async #save(evidence: Evidence, { record }: Bundle): Promise<SavedEvidence> {
    const { folder } = this.party;
    await saveBundle(folder, evidence.address, evidence.bundle).catch((error) => {
      // Another process has just saved a bundle that proves more.
      if (!hasCode(error, "already_exists")) throw error;
    });
    return { ...evidence, record, file: bundlePath(folder, evidence.address) };
  }

  /** A service that has lost the record or its files, as after a restore from a backup, is given them again. */
  async #newest(deal: DealEntry, hash: string, saved: SavedEvidence, signal: AbortSignal): Promise<Evidence> {
    const { service, logKey } = this.party;
    const fetched = await service({ signal, patienceSeconds: BACKGROUND_SECONDS })
      .fetchEvidence(saved.address, { record: saved.record, logKey })
      .catch((error) => {
        if (!hasCode(error, "not_found")) throw error;
      });
    if (fetched && filesIn(partsOf(fetched.bundle)) >= filesIn(partsOf(saved.bundle))) return fetched;
    return this.#fetch(deal, hash, signal, BACKGROUND_SECONDS, { isLost: !fetched });
  }

  async #fetch(deal: DealEntry, hash: string, signal: AbortSignal, seconds: number, { isLost = false } = {}) {
    const { ledger, service, logKey } = this.party;
    const { record, filed, pins = [] } = recordIn(deal, hash);
    const files = await ledger.files(pins);
    const deadline = new AbortController();
    const late = new Unreachable(`The service gave no bundle in ${seconds} seconds.`);
    const timer = setTimeout(() => deadline.abort(late), seconds * 1000);
    const client = service({ signal: AbortSignal.any([signal, deadline.signal]), patienceSeconds: seconds });
    try {
      return await (filed && files.length === 0 && !isLost
        ? client.fetchEvidence(filed.address, { record, logKey })
        : client.record(record, { files, logKey }));
    } catch (error) {
      throw deadline.signal.aborted ? late : error;
    } finally {
      clearTimeout(timer);
    }
  }

  async #verified(address: string, bundle: string, block?: Block): Promise<SavedEvidence> {
    const { record, log } = partsOf(bundle);
    // With no key of the party's own, a bundle was saved only if the service named this key as its own.
    const report = await verifyBundle(bundle, { logKey: this.party.logKey ?? log.key, block });
    return { address, record, bundle, logKey: log.key, file: bundlePath(this.party.folder, address), report };
  }
}
