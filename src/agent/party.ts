import { setMaxListeners } from "node:events";
import { ChirographClient } from "../client/client.js";
import { printable } from "../core/base/display.js";
import type { Signer } from "../core/base/ed25519.js";
import { readDomain } from "../core/records/look-up.js";
import { type DiallerOptions, guardedDialler } from "../net/dialler.js";
import { type Environment, readNetworkSettings } from "../net/settings.js";
import type { Reply } from "./a2a/reply.js";
import type { PartyBase, PartyContext, PartyEvent } from "./context.js";
import {
  type Deal,
  type DealFilter,
  type DealStatement,
  dealOf,
  findDealIn,
  readFilter,
  statementsOf,
} from "./deal.js";
import { Feed, type UnknownFiling } from "./exchange/feed.js";
import { Filing } from "./exchange/filing.js";
import { FollowUp } from "./exchange/follow-up.js";
import { awaitingDecision, type Offered } from "./exchange/proposal.js";
import { type Agreed, accept, decline, draft, type ProposeOptions, propose } from "./exchange/proposer.js";
import { Receiver } from "./exchange/receiver.js";
import type { ProposalRequest } from "./exchange/request.js";
import { type SignedRecord, signRecord } from "./exchange/signing.js";
import { exportDeal, type Stated, type StatementRequest, state } from "./exchange/statements.js";
import type { Books } from "./ledger/books.js";
import { type Budget, budgetIn } from "./ledger/budget.js";
import { Ledger } from "./ledger/ledger.js";
import { takeInOldFolder } from "./ledger/old-folder.js";
import { type PartyOptions, readOptions } from "./options.js";
import type { Conduct } from "./profile/conduct.js";
import { Counterparties } from "./profile/counterparties.js";
import type { RotateOptions, ServedKey } from "./profile/own-key.js";
import { OwnProfile } from "./profile/own-profile.js";
import { type FetchHandler, partyFetch } from "./profile/web.js";

/** What one reading of the feed found. */
export interface SyncResult {
  /** How many agreements and statements were new to the ledger. */
  filings: number;
  /** The new statements. */
  statements: DealStatement[];
  /** All that have not been acknowledged, also those that an earlier reading found. */
  unknown_filings: UnknownFiling[];
  /** How many bundles could not be fetched. Absent if none was missed, or none was asked for. */
  missing_bundles?: number;
}

/**
 * One side of any number of agreements. docs/agents.md is its guide. A deal is named by its id or its address, or
 * by the signing hash of one of its offers.
 */
export interface Party {
  readonly domain: string;
  /** Serves the key document, the agent card, the conduct record and the A2A endpoint. */
  readonly fetch: FetchHandler;
  /** Serves `fetch` over plain HTTP, for a TLS proxy in front. Returns the port; 0 picks a free one. */
  listen(port: number, host?: string): Promise<number>;
  /**
   * Makes an agreement and returns its verified bundle. Throws a DeclinedError, a LimitError, a PendingError, or
   * Unreachable if there was no answer. Each error's `offer` says what is still open. Nothing is resent without a call.
   */
  propose(request: ProposalRequest, options?: ProposeOptions): Promise<Agreed>;
  /** Signs and files the counter-offer or deferred proposal that awaits this party's decision, within the limits. */
  accept(deal: string, options?: ProposeOptions): Promise<Agreed>;
  decline(deal: string, reason?: string): Promise<Deal>;
  /** The deal's offers that await this party's decision, each with its changes and its pinned page. */
  awaiting(deal: string): Promise<Offered[]>;
  /** Newest first. This and the next two read the feed first, and raise a `problem` event if they cannot. */
  deals(filter?: DealFilter): Promise<Deal[]>;
  deal(deal: string): Promise<Deal>;
  budget(): Promise<Budget>;
  /** Reads the feed, or throws, and unless `bundles` is false fetches the bundles and blocks that the folder lacks. */
  sync(options?: { acknowledge?: boolean; bundles?: boolean }): Promise<SyncResult>;
  /** Signs and files a statement about the deal's agreement in force. Repeating the call adds nothing. */
  state(deal: string, request: StatementRequest, options?: { signal?: AbortSignal }): Promise<Stated>;
  /** The text of the deal file, which holds the bundles of the agreement, its amendments and its statements. */
  exportDeal(deal: string): Promise<{ address: string; text: string }>;
  /** The conduct record that another party presents now, to judge before proposing to it. */
  conductOf(domain: string): Promise<Conduct>;
  /** Answers a proposal that came by an A2A endpoint of your own. */
  reply(record: string, disclosure?: Uint8Array): Promise<Reply>;
  /** The unsigned record that `propose` would sign, for an exchange that you carry yourself. */
  draft(request: ProposalRequest): Promise<string>;
  /** Signs a record within the limits. It asks no `decide`, and sends and files nothing. */
  sign(record: string): Promise<SignedRecord>;
  /** Hands over to a new key, and gives the new key document. This party then signs nothing: open one with `next`. */
  rotateKey(next: Signer, options?: RotateOptions): Promise<ServedKey>;
  /** Reads the feed, and takes the next step for each bundle that is due. A running party does this by itself. */
  catchUp(): Promise<void>;
  /** Stops serving and calling. Unfinished bundles are completed when a party next opens the ledger. */
  close(): Promise<void>;
}

/** Reads KEY_CONNECT_TO, the Bitcoin source and the proxies from the environment, as the commands do. */
export const createParty = (options: PartyOptions): Promise<Party> =>
  openParty(options, { environment: process.env });

/** What the commands, the demo and the tests can set besides the public options. */
export interface PartyRuntime
  extends Pick<DiallerOptions, "ca" | "resolve">,
    Partial<Pick<PartyBase, "now" | "answerSeconds">> {
  environment: Environment;
  /** False for a command that does one thing and exits. The party then does nothing between calls. */
  background?: boolean;
  /** How often the background looks at the ledger. It reads the feed half as often. */
  tickSeconds?: number;
}

export async function openParty(options: PartyOptions, runtime: PartyRuntime): Promise<Party> {
  const { environment, now = () => new Date(), answerSeconds = 45 } = runtime;
  const settings = readOptions(options);
  const { domain, folder, store, server } = settings;
  const token = settings.token ?? environment.CHIROGRAPH_TOKEN;
  const dialler = guardedDialler({ ...runtime, connectTo: readNetworkSettings(environment).connectTo });
  const closing = new AbortController();
  const closed = closing.signal;
  // Every request in flight listens to it.
  setMaxListeners(0, closed);

  const ledger = await Ledger.open(folder, domain, store);
  const service: PartyBase["service"] = (more) => new ChirographClient(server, { token, ...more });
  const emit = isolated(settings.onEvent ?? warnOfProblems);
  const base: PartyBase = {
    ...settings,
    ledger,
    dialler,
    environment,
    answerSeconds,
    now,
    closed,
    service,
    emit,
  };
  const close = async (finishing?: () => Promise<unknown>) => {
    closing.abort(new Error("The party was closed."));
    await finishing?.();
    await ledger.close();
    dialler.close();
  };
  try {
    await takeInOldFolder(ledger, folder, domain);
    const [own, others] = [
      await OwnProfile.open(base),
      new Counterparties(dialler, closed, settings.headers),
    ];
    const party = { ...base, own, others, feed: new Feed(base), filing: new Filing(base) };
    const followUp = new FollowUp(party);
    if (runtime.background ?? true) followUp.start(runtime.tickSeconds ?? 1);
    return { ...callsOf(party, followUp), close: () => close(followUp.runDue) };
  } catch (error) {
    await close();
    throw error;
  }
}

function callsOf(party: PartyContext, followUp: FollowUp): Omit<Party, "close"> {
  const { domain, ledger, folder, own, others, feed, closed } = party;
  const receiver = new Receiver(party);
  const fetch = partyFetch(own, receiver);
  const orClosed = (signal?: AbortSignal) => (signal ? AbortSignal.any([closed, signal]) : closed);
  const readAfterFeed = async <T>(read: (books: Books) => Promise<T>) => {
    if (await feed.tryRead()) await followUp.saveNew();
    return ledger.transaction(read);
  };
  return {
    domain,
    fetch,
    listen: (port, host) => own.listen(fetch, port, host),
    propose: (request, { until, signal } = {}) =>
      propose({ party, until, signal: orClosed(signal) }, request),
    accept: (name, { until, signal } = {}) => accept({ party, until, signal: orClosed(signal) }, name),
    decline: (name, reason) => decline(party, name, reason),
    awaiting: (name) => awaitingDecision(party, name),
    async deals(filter = {}) {
      const selection = readFilter(filter);
      return (await readAfterFeed((books) => books.select(selection))).map((entry) => dealOf(entry, folder));
    },
    deal: async (name) => dealOf(await readAfterFeed((books) => findDealIn(books, domain, name)), folder),
    budget: () => readAfterFeed(async (books) => budgetIn(books, party.limits, await feed.dayIn(books))),
    async sync({ acknowledge = false, bundles = true } = {}) {
      const added = await feed.read();
      const missing = bundles ? await followUp.updateFolder() : 0;
      return {
        filings: added.length,
        statements: await ledger.transaction((books) => statementsAt(books, added, folder)),
        unknown_filings: await feed.unknownFilings(acknowledge),
        ...(missing > 0 && { missing_bundles: missing }),
      };
    },
    state: (name, request, { signal } = {}) => state(party, name, request, orClosed(signal)),
    exportDeal: (name) => exportDeal(party, name),
    conductOf: async (other) =>
      others.conduct(await others.profile(readDomain(other), closed), domain, closed),
    reply: (record, disclosure) => receiver.reply(record, disclosure),
    draft: (request) => draft(party, request),
    sign: (record) => signRecord(party, record),
    rotateKey: (next, { signal, ...rotation } = {}) =>
      own.rotateKey(next, () => feed.read().then(followUp.runDue), { ...rotation, signal: orClosed(signal) }),
    catchUp: () => feed.tryRead().then(followUp.runDue),
  };
}

async function statementsAt(books: Books, addresses: string[], folder: string): Promise<DealStatement[]> {
  const found: DealStatement[] = [];
  for (const address of addresses) {
    const all = (await books.named(address)).flatMap((entry) => statementsOf(entry, folder));
    found.push(...all.filter((statement) => statement.address === address));
  }
  return found;
}

function warnOfProblems({ type, message }: PartyEvent): void {
  if (type === "problem" || type === "unknown_filing")
    console.warn(`chirograph: ${message.split("\n").map(printable).join("\n")}`);
}

/** A listener that throws must not change how an exchange ends. */
const isolated = (listener: (event: PartyEvent) => void) => (event: PartyEvent) =>
  void Promise.resolve(event).then(listener).catch(console.error);
