// How the ledger learns from its recorder what was filed, and what never will be.
import type { ChirographClient } from "../../client/client.js";
import { identify } from "../../client/records.js";
import type { FeedEntry, FeedPage } from "../../core/api/documents.js";
import { messageOf } from "../../core/base/display.js";
import { hasCode, InputError } from "../../core/base/errors.js";
import { readStatement } from "../../core/records/statement/statement.js";
import { retrying } from "../../net/retry.js";
import { Unreachable } from "../../net/unreachable.js";
import type { PartyBase, PartyEvent } from "../context.js";
import type { Books } from "../ledger/books.js";
import {
  agreementsOf,
  type DealEntry,
  type Filed,
  idOf,
  markFiled,
  type OfferEntry,
  offerIn,
  offersThatAre,
  utc,
} from "../ledger/entry.js";
import { deadlineIn, sharedRun, unlessAborted } from "../waiting.js";
import { dealFor, enter, readStored } from "./record.js";

/** Something that was filed under this party's domain, and that its ledger never signed. */
export interface UnknownFiling {
  filed_at: string;
  /** Null if it is under a key that this party's key does not succeed, since the recorder then gives only the date. */
  address: string | null;
}

/** How far the ledger has read one recorder's feed. */
interface Progress {
  cursor?: string;
  /** The recorder's time at the end of the last whole reading. */
  completeUntil?: string;
  /** Until then, what the feed lists is the party's past, and no cause for alarm. */
  isLedgerInUse?: boolean;
  /** The date of the newest filing that came without content. Entries can be listed again. */
  newestHidden?: string;
  /** The retired keys whose offers have been ended. */
  retiredKeys?: string;
  /** Those that nobody has acknowledged. */
  unknown: UnknownFiling[];
}

/** How long a call that can do without the feed waits for it. */
const OPTIONAL_READ_SECONDS = 8;
const MAX_UNKNOWN_KEPT = 1000;
/** For a second after it last fetched a domain's key, the recorder takes that one. So a new key gets one more try. */
const AFTER_A_NEW_KEY = {
  firstSeconds: 1,
  patienceSeconds: 2.5,
  shouldRetry: (error: Error) => hasCode(error, "bad_signature"),
};

export class Feed {
  readonly #client: ChirographClient;
  readonly #name: string;
  #isReady = false;
  #lastProblem: string | undefined;

  constructor(private readonly party: PartyBase) {
    this.#client = party.service({ signal: party.closed, patienceSeconds: 2 });
    this.#name = `feed ${party.recorder}`;
  }

  /** Reads to the feed's end, and gives the addresses that were new. Calls share a reading that starts after them. */
  readonly read = sharedRun(() => this.#readToEnd());

  /** The same, but a failure is an event, and is reported once until it changes. */
  async tryRead(signal = this.party.closed): Promise<boolean> {
    const { recorder, emit } = this.party;
    const deadline = deadlineIn(OPTIONAL_READ_SECONDS, `Could not read the feed from ${recorder}.`);
    try {
      await unlessAborted(unlessAborted(this.read(), deadline), signal);
      return true;
    } catch (error) {
      if (signal.aborted) return false;
      const message = `${messageOf(error)} The ledger may be out of date.`;
      if (message !== this.#lastProblem) emit({ type: "problem", message });
      this.#lastProblem = message;
      return false;
    }
  }

  /** Before a process first signs. Under limits, a ledger that has never read the feed does not know what is spent. */
  async ready(): Promise<void> {
    if (this.#isReady) return;
    const { limits, ledger } = this.party;
    const { completeUntil } = await ledger.transaction((books) => this.#progressIn(books));
    await (limits && !completeUntil ? this.read() : this.tryRead());
    this.#isReady = true;
  }

  /** The earliest UTC day on which the recorder can still file anything. */
  async dayIn(books: Books): Promise<string> {
    return ((await this.#progressIn(books)).completeUntil ?? this.party.now().toISOString()).slice(0, 10);
  }

  /** The unknown filings that nobody has acknowledged. */
  unknownFilings(acknowledge: boolean): Promise<UnknownFiling[]> {
    return this.party.ledger.transaction(async (books) => {
      const progress = await this.#progressIn(books);
      if (acknowledge) await books.share(this.#name, JSON.stringify({ ...progress, unknown: [] }));
      return progress.unknown;
    });
  }

  async #progressIn(books: Books): Promise<Progress> {
    return JSON.parse((await books.shared(this.#name)) ?? '{"unknown":[]}');
  }

  async #readToEnd(): Promise<string[]> {
    const { ledger, domain, signer, recorder, emit } = this.party;
    const added: string[] = [];
    let { cursor } = await ledger.transaction((books) => this.#progressIn(books));
    for (;;) {
      const page = await retrying(
        () => this.#client.feed({ domain, signer }, { cursor }),
        AFTER_A_NEW_KEY,
      ).catch((cause) => {
        const why = `Could not read the feed of ${domain} from ${recorder}: ${messageOf(cause)}`;
        throw new Unreachable(why.replace(/\.?$/, "."), { cause });
      });
      // Another service's word would free the budget of offers that their recorder can still file.
      if ((page.recorder ?? recorder) !== recorder)
        throw new InputError(
          "bad_option",
          `This party's recorder is ${recorder}, but its server is that of ${page.recorder}. Correct one of the two.`,
        );
      const reading = await ledger.transaction((books) => this.#takeIn(books, page));
      added.push(...reading.added);
      for (const event of reading.events) emit(event);
      this.#lastProblem = undefined;
      if (page.complete_until) return added;
      cursor = page.cursor;
    }
  }

  async #takeIn(books: Books, page: FeedPage): Promise<PageReading> {
    const progress = await this.#progressIn(books);
    const before = JSON.stringify(progress);
    const reading = new PageReading(this.party, books, progress);
    await reading.takeIn(page);
    if (JSON.stringify(progress) !== before) await books.share(this.#name, JSON.stringify(progress));
    return reading;
  }
}

/** What one page changes, in one transaction. */
class PageReading {
  /** To be raised once the changes are durable. */
  readonly events: PartyEvent[] = [];
  /** The addresses that were new to the ledger. */
  readonly added: string[] = [];

  constructor(
    private readonly party: PartyBase,
    private readonly books: Books,
    private readonly progress: Progress,
  ) {}

  async takeIn({ filings, cursor, complete_until }: FeedPage): Promise<void> {
    const { progress } = this;
    for (const filing of filings) await this.#takeFiling(filing);
    progress.cursor = cursor;
    if (!complete_until) return;
    const until = utc(complete_until);
    await this.#lapse(until);
    await this.#endWithRetiredKeys(until);
    progress.isLedgerInUse = true;
    // Only its day is ever read, and an idle party should not write to its disk at each reading.
    if (until.slice(0, 10) !== progress.completeUntil?.slice(0, 10)) progress.completeUntil = until;
  }

  async #takeFiling(filing: FeedEntry): Promise<void> {
    const { books, progress } = this;
    const { canonical_sha256: address, record_canonical: text } = filing;
    const at = utc(filing.filed_at);
    const known = address && (await books.filedAt(address));
    if (known) {
      progress.isLedgerInUse ||= "hash" in known && known.by !== null;
      return;
    }
    const take = filing.kind === "statement" ? this.#takeStatement : this.#takeAgreement;
    if (address && text && (await take.call(this, text, { address, at }))) return;
    if (at <= (progress.newestHidden ?? "")) return;
    // After a lost key, the recorder gives only the date, even of what this ledger signed and has the bundle of.
    if (!address && (await this.#timesUnderEarlierKeys()).has(at)) return;
    progress.newestHidden = at;
    this.#raiseUnknown({ filed_at: at, address: address ?? null });
    if (!address) await this.#chargeEarlierKeys(at);
  }

  #earlierTimes: Set<string | undefined> | undefined;

  /** When each agreement that the ledger holds under an earlier key was filed. */
  async #timesUnderEarlierKeys() {
    this.#earlierTimes ??= new Set(
      (await this.books.select({ state: "agreed" }))
        .flatMap(agreementsOf)
        .filter(({ publicKey }) => publicKey !== this.party.signer.publicKey)
        .map(({ filed }) => filed?.at),
    );
    return this.#earlierTimes;
  }

  /** False for a record that no party could have signed, such as one in the older format. */
  async #takeAgreement(text: string, filed: Filed): Promise<boolean> {
    // Nearly always it is an offer that this ledger has signed, and needs no second reading.
    const hash = ifReadable(() => identify(text).identity) ?? "";
    const signed = (await this.books.named(hash)).find((each) => offerIn(each, hash)?.isSigned);
    if (signed) {
      this.progress.isLedgerInUse = true;
      await this.#noteFiled(signed, hash, text, filed);
      return true;
    }
    const record = ifReadable(() => readStored(text, this.party.domain));
    if (!record) return false;
    const entry = await dealFor(this.books, record, null);
    enter(entry, record, null, filed.at);
    this.#raiseUnknown({ filed_at: filed.at, address: filed.address }, idOf(entry));
    await this.#noteFiled(entry, record.hash, text, filed);
    return true;
  }

  async #takeStatement(record: string, filed: Filed): Promise<boolean> {
    const { address } = filed;
    const statement = ifReadable(() => readStatement(record));
    if (!statement) return false;
    const { agreement, previous } = statement;
    const { domain: by, public_key_ed25519_b64: publicKey } = statement.by;
    const isOwn = by === this.party.domain;
    const entry = (await this.books.named(agreement)).find((each) => offerIn(each, agreement)?.filed);
    if (!entry) return !isOwn;
    if (!entry.statements.some((each) => each.address === address)) {
      entry.statements.push({ address, record, agreement, by, publicKey, previous });
      if (isOwn) this.#raiseUnknown({ filed_at: filed.at, address }, idOf(entry));
    }
    await this.#noteFiled(entry, address, record, filed);
    return true;
  }

  async #noteFiled(entry: DealEntry, hash: string, record: string, filed: Filed): Promise<void> {
    if (!markFiled(entry, hash, record, filed)) return;
    await this.books.save(entry);
    await this.books.addPending(hash, entry.key);
    this.added.push(filed.address);
  }

  #raiseUnknown(filing: UnknownFiling, deal?: string): void {
    const { progress, party } = this;
    if (!progress.isLedgerInUse) return;
    progress.unknown = [...progress.unknown, filing].slice(-MAX_UNKNOWN_KEPT);
    const what = filing.address ? `The record ${filing.address}` : "A record with another key";
    const message = `${what} was filed under ${party.domain} at ${filing.filed_at}, and this ledger never signed it. Unless another of your programs did, the key or the domain has been stolen.`;
    this.events.push({ type: "unknown_filing", deal, message });
  }

  /** A filing without content may be any open offer of a key that this party has since lost, so each is charged. */
  async #chargeEarlierKeys(at: string): Promise<void> {
    for (const { entry, offer } of await this.books.openOffers()) {
      if (offer.publicKey !== this.party.signer.publicKey) offer.chargedOn ??= at.slice(0, 10);
      await this.books.save(entry);
    }
  }

  async #lapse(until: string): Promise<void> {
    for (const entry of await this.books.endingBefore(Date.parse(until)))
      for (const offer of offersThatAre(entry, "open", "awaiting_decision"))
        if (offer.fileBy && utc(offer.fileBy) < until) await this.#end(entry, offer, offer.fileBy);
  }

  /** An offer with no `file_by` ends with its key. The recorder has just seen the domain serve a later one. */
  async #endWithRetiredKeys(until: string): Promise<void> {
    const { books, progress, party } = this;
    const retired = await books.retiredKeys();
    const isNews = retired.length > 0 && retired.join(" ") !== progress.retiredKeys;
    if (!isNews || retired.includes(party.signer.publicKey)) return;
    progress.retiredKeys = retired.join(" ");
    for (const { entry, offer } of await books.openOffers()) {
      if (offer.fileBy || !retired.includes(offer.publicKey)) continue;
      // Another of the recorder's processes can remember the old key for a minute more.
      offer.chargedOn ??= until.slice(0, 10);
      await this.#end(entry, offer, "the time its key was replaced");
    }
  }

  async #end(entry: DealEntry, offer: OfferEntry, deadline: string): Promise<void> {
    if (offer.recorder !== this.party.recorder) return;
    offer.hasLapsed = true;
    await this.books.advance(offer.hash, "done");
    await this.books.save(entry);
    const message = `The offer ${offer.hash} to or from ${entry.counterparty} was not filed by ${deadline}, and has lapsed.`;
    this.events.push({ type: "lapsed", deal: idOf(entry), signing_sha256: offer.hash, message });
  }
}

function ifReadable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}
