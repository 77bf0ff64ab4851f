import { setMaxListeners } from "node:events";
import { confirmBlock } from "../client/look-ups.js";
import { printable } from "../core/base/display.js";
import { readDomain } from "../core/records/look-up.js";
import { type DiallerOptions, guardedDialler } from "../net/dialler.js";
import { type Environment, readNetworkSettings } from "../net/settings.js";
import type { Reply } from "./a2a/reply.js";
import type { PartyContext, PartyEvent } from "./context.js";
import { Filing, type SavedEvidence } from "./exchange/filing.js";
import { FollowUp } from "./exchange/follow-up.js";
import { type Conduct, checkConduct } from "./exchange/proposal.js";
import { type ProposalRequest, type ProposeOptions, Proposer } from "./exchange/proposer.js";
import { Receiver } from "./exchange/receiver.js";
import { type SignedRecord, signRecord } from "./exchange/signing.js";
import { DailyTotals } from "./ledger/daily-totals.js";
import { EvidenceFolder } from "./ledger/evidence-folder.js";
import { type PartyOptions, readOptions } from "./options.js";
import { ownProfile } from "./profile/own-profile.js";
import { ProfileReader } from "./profile/profile-reader.js";
import { joinSandbox } from "./profile/sandbox-hosts.js";
import { type FetchHandler, partyHandler, serve } from "./profile/web.js";

/** One side of any number of agreements. docs/agents.md is its guide. */
export interface Party {
  readonly domain: string;
  /** Serves the key document, the agent card, the conduct record and the A2A endpoint. */
  readonly fetch: FetchHandler;
  /** Serves `fetch` over plain HTTP, for a TLS proxy in front. Returns the port; 0 picks a free one. */
  listen(port: number, host?: string): Promise<number>;
  /**
   * Strikes an agreement and returns its verified bundle. Throws a DeclinedError, a LimitError, or Unreachable
   * if there was no answer. After that, or after a crash, the same request resumes the same offer.
   */
  propose(request: ProposalRequest, options?: ProposeOptions): Promise<SavedEvidence>;
  /** The conduct record that another party presents now, to judge before proposing to it. */
  conductOf(domain: string): Promise<Conduct>;
  /** Answers a proposal that came by an A2A endpoint of your own. */
  reply(record: string): Promise<Reply>;
  /** The unsigned record that `propose` would sign, for an exchange that you carry yourself. */
  draft(request: ProposalRequest): Promise<string>;
  /** Signs a record within the limits. It asks no `decide`, and sends and files nothing. */
  sign(record: string): Promise<SignedRecord>;
  /** Takes the next step of each pending exchange that is due. A running party does this by itself. */
  catchUp(): Promise<void>;
  /** Stops serving and calling. Whatever is pending goes on when a party next opens the folder. */
  close(): Promise<void>;
}

/** Reads KEY_CONNECT_TO, the Bitcoin source and the proxies from the environment, as the commands do. */
export const createParty = (options: PartyOptions): Promise<Party> =>
  openParty(options, { environment: process.env });

/** What the commands, the demo and the tests can set besides the public options. */
export interface Surroundings extends Pick<DiallerOptions, "ca" | "resolve"> {
  environment: Environment;
  now?: () => Date;
  /** False for a command that makes one deal, and must not strike another on the side. */
  resendsOffers?: boolean;
}

export async function openParty(options: PartyOptions, surroundings: Surroundings): Promise<Party> {
  const { environment, now = () => new Date(), resendsOffers = true } = surroundings;
  const { identity, limits } = readOptions(options);
  const { connectTo } = readNetworkSettings(environment);
  const profile = ownProfile(identity);
  const folder = await EvidenceFolder.open(options.folder, profile.domain);
  const party: PartyContext = {
    profile,
    signer: options.signer,
    recorder: identity.recorder,
    limits,
    folder,
    totals: new DailyTotals(folder.pathOf("totals"), now),
    dialler: guardedDialler({ ...surroundings, connectTo }),
    blockAt: (height, signal) => confirmBlock(height, { environment, signal }),
    emit: isolated(options.onEvent ?? warnOfProblems),
  };

  const closing = new AbortController();
  const closed = closing.signal;
  // Every request in flight listens to it.
  setMaxListeners(0, closed);
  const token = options.token ?? environment.CHIROGRAPH_TOKEN;
  const filing = new Filing(party, { server: options.server, logKey: options.logKey, token });
  const receiver = new Receiver(party, filing, options.decide, closed);
  const proposer = new Proposer(party, filing);
  const followUp = new FollowUp(party, resendsOffers ? proposer : undefined, filing, closed);
  const reply = (record: string) => receiver.reply(record);
  const fetch = partyHandler(profile, reply);

  const sandbox = profile.domain.endsWith(".example") ? environment.CHIROGRAPH_SANDBOX : undefined;
  if (sandbox) await joinSandbox(sandbox, profile);
  followUp.start();

  return {
    domain: profile.domain,
    fetch,
    reply,
    async listen(wanted, host = "127.0.0.1") {
      const port = await serve(fetch, wanted, host, closed);
      if (sandbox) await joinSandbox(sandbox, profile, port);
      return port;
    },
    propose: (request, { until, signal } = {}) =>
      proposer.propose(request, until, signal ? AbortSignal.any([closed, signal]) : closed),
    draft: async (request) => (await proposer.draft(request, closed)).text,
    async conductOf(domain) {
      const other = await new ProfileReader(party.dialler, readDomain(domain), closed).profile();
      return checkConduct(party, other, closed);
    },
    sign: (record) => signRecord(party, record, closed),
    catchUp: () => followUp.runDue(),
    async close() {
      closing.abort(new Error("The party was closed."));
      await followUp.idle();
      party.dialler.close();
    },
  };
}

function warnOfProblems({ type, message }: PartyEvent): void {
  if (type === "problem") console.warn(`chirograph: ${message.split("\n").map(printable).join("\n")}`);
}

/** A listener that throws must not change how an exchange ends. */
const isolated = (listener: (event: PartyEvent) => void) => (event: PartyEvent) =>
  void Promise.resolve(event).then(listener).catch(console.error);
