// What `chirograph demo` shows. Each sentence is said only once it has happened.

import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { DeclinedError } from "../agent/errors.js";
import type { Decide } from "../agent/exchange/proposal.js";
import { openParty, type Party } from "../agent/party.js";
import { ChirographClient, ServiceError } from "../client/client.js";
import { RemoteLog } from "../client/remote-log.js";
import { readShape, valueOrThrow } from "../core/base/shape.js";
import { parseLogKey } from "../core/log/checkpoint.js";
import { V1 } from "../core/records/agreement/canonical.js";
import { draftAgreement } from "../core/records/agreement/draft.js";
import { signAgreement } from "../core/records/agreement/sign.js";
import { DealFileShape, writeBundle } from "../core/records/bundle.js";
import { refusalsIn } from "../core/records/format.js";
import { appendEvent, issueReceipt } from "../core/records/receipt/issue.js";
import type { Playground } from "./playground.js";
import { type Agent, newAgent, sampleAgreement, sampleDescription, sampleReceipt } from "./samples.js";
import type { Sandbox } from "./sandbox.js";

export const SELLER = "seller.example";
const ORDER = "order-1";

const termsFor = (pages: number, amount: string) => ({
  what: `Translate a ${pages}-page manual from German into English`,
  disclosure_url: `https://${SELLER}/terms`,
  currency: "EUR",
  amount,
});
const DISCLOSURE = "We deliver within ten working days of payment.\n";

const sellersRule: Decide = ({ role, price }) => {
  if (role !== "payee" || price?.currency !== "EUR") return "We only sell, and only for euros.";
  return Number(price.amount) >= 400 || { counter: { amount: "480.00" }, reason: "That is below our price." };
};

export class Story {
  readonly #client: ChirographClient;

  constructor(
    private readonly playground: Playground,
    private readonly step: (sentence: string) => void,
    private readonly signal: AbortSignal,
  ) {
    this.#client = new ChirographClient(playground.url, { signal });
  }

  async showRefusalAndParking(): Promise<void> {
    const { sandbox } = this.playground;
    const [payer, payee] = [sandbox.agent("alder.example"), sandbox.agent("birch.example")];
    const half = await signAgreement(draftAgreement(sampleDescription(payer, payee)), payer.signer);
    this.step(
      `It takes both signatures or nothing. A record with one is refused: ${await this.#refusalOf(half.text)}.`,
    );

    sandbox.keyHost.down.add(payee.domain);
    const { status, canonical_sha256 } = await this.#client.submit(
      (await signAgreement(half.text, payee.signer)).text,
    );
    sandbox.keyHost.down.clear();
    await this.#client.waitForProof(canonical_sha256);
    this.step(
      `While a party's key host is down, its record is parked (${status}). It is filed once the host is back.`,
    );
  }

  /** One deal from its first offer to a dispute. Gives the first agreement's bundle, and the deal file. */
  async showDeal(measurer: { domain: string; url: string }) {
    const sellerAgent = newAgent(SELLER);
    const buyer = await this.#open(newAgent("buyer.example"), measurer.url);
    const seller = await this.#open(sellerAgent, measurer.url, sellersRule);
    try {
      await Promise.all([buyer.listen(0), seller.listen(0)]);
      const { measured_by_domain } = await buyer.conductOf(SELLER);
      if (measured_by_domain !== measurer.domain)
        throw new Error(`${measurer.domain} did not walk ${SELLER}.`);
      this.step(
        `Two agents start. A second service, ${measurer.domain}, walks each domain and signs what it saw. Each agent presents that as its conduct record.`,
      );

      const address = await this.#negotiate(buyer, sellerAgent);
      await this.#perform(buyer, seller, address);
      const dealFile = await this.#anchoredDealFile(buyer);
      // Not the bundle from the negotiation: a slower calendar may since have given it an earlier block.
      const [first] = JSON.parse(dealFile).bundles;
      return { address, bundle: writeBundle(first), dealFile };
    } finally {
      await Promise.all([buyer.close(), seller.close()]);
    }
  }

  async #negotiate(buyer: Party, seller: Agent): Promise<string> {
    const { signal, step } = this;
    const order = {
      id: ORDER,
      to: SELLER,
      role: "payer",
      publication: "public",
      terms: termsFor(40, "300.00"),
      disclosure: DISCLOSURE,
    } as const;
    const answer = await buyer.propose(order, { signal }).catch((error) => error);
    const counter = answer instanceof DeclinedError ? answer.counter : undefined;
    if (!counter?.price) throw new Error("The low offer got no counter-offer.", { cause: answer });
    step(
      `${buyer.domain} offers EUR ${order.terms.amount} for a translation, over A2A. ${SELLER} makes a counter-offer of EUR ${counter.price.amount}.`,
    );

    const { address, deal } = await buyer.accept(counter.signing_sha256, { signal });
    step(`The buyer accepts, and the deal is filed as ${address}.`);

    // The seller still holds the first offer, with the buyer's signature on it.
    const late = await signAgreement(deal.offers[0]?.record ?? "", seller.signer);
    step(
      `The seller now signs the first offer too, and tries to file it. One order ends in one agreement, so that is refused: ${await this.#refusalOf(late.text)}.`,
    );

    await this.#untilCosigned();
    step("The simulated witnesses cosign the log, so it cannot show another history to somebody else.");
    const evidence = await this.#mining(() =>
      buyer.accept(counter.signing_sha256, { until: "anchored", signal }),
    );
    step(
      `Block ${evidence.report.block?.height} of the simulated chain is mined, and the bundle is anchored.`,
    );
    return address;
  }

  /** The seller names the deal by its address, since only the buyer knows the order's id. */
  async #perform(buyer: Party, seller: Party, address: string): Promise<void> {
    const { signal, step } = this;
    const { deal } = await buyer.propose(
      { amends: ORDER, terms: termsFor(48, "540.00"), disclosure: DISCLOSURE },
      { signal },
    );
    step(`The manual has grown, so both sign an amendment to EUR ${deal.price?.amount}.`);

    const payment = { protocol: "sepa", reference: "TRANSFER-0193" };
    await buyer.state(ORDER, { type: "paid", payment }, { signal });
    await seller.state(address, { type: "payment_received", payment }, { signal });
    step(
      "The buyer states that it has paid, and the seller that it has the money. Nobody verifies the payment.",
    );

    const files = [{ name: "manual-en.txt", content: "Chapter 1. Unpacking the machine\n" }];
    await seller.state(address, { type: "delivered", files }, { signal });
    await buyer.state(ORDER, { type: "disputed", text: "Chapter 7 is missing." }, { signal });
    step("The seller states its delivery, naming the file by its hash. The buyer disputes it.");
  }

  async #anchoredDealFile(party: Party): Promise<string> {
    await this.#untilCosigned();
    const { text } = await this.#mining(async () => {
      for (; ; await sleep(200, undefined, { signal: this.signal })) {
        const exported = await party.exportDeal(ORDER);
        if (valueOrThrow(readShape(DealFileShape, exported.text)).bundles.every(({ bitcoin }) => bitcoin))
          return exported;
      }
    });
    this.step("Once those are anchored too, the buyer exports the whole deal as one file.");
    return text;
  }

  #open({ domain, signer }: Agent, measurer: string, decide?: Decide): Promise<Party> {
    const { sandbox, environment, url: server, logKey, folder } = this.playground;
    return openParty(
      {
        domain,
        signer,
        server,
        logKey,
        decide,
        measurer,
        recorder: "records.example",
        folder: join(folder, domain),
      },
      { environment, ca: sandbox.keyHost.certificate, background: false },
    );
  }

  /** The codes with which the service refuses a record. */
  async #refusalOf(record: string): Promise<string> {
    const answer = await this.#client.submit(record).catch((error) => error);
    const report = answer instanceof ServiceError ? answer.document.report : undefined;
    if (!report) throw new Error("A record that must be refused was not.", { cause: answer });
    return refusalsIn(report)
      .map(({ code }) => code)
      .join(", ");
  }

  /** A real block takes hours, so the witnesses have always signed by then. Here the block must wait for them. */
  async #untilCosigned(): Promise<void> {
    const [log, key] = [new RemoteLog(this.playground.url, this.signal), parseLogKey(this.playground.logKey)];
    const { size } = await log.checkpoint(key);
    while (((await log.witnessed([key]))?.size ?? 0) < size) await sleep(100);
  }

  #mining<T>(work: () => Promise<T>): Promise<T> {
    const miner = setInterval(this.playground.sandbox.mine, 200);
    return work().finally(() => clearInterval(miner));
  }
}

/** Files one record of each sort that has a page, and returns their URLs. */
export async function fileMoreRecords(client: ChirographClient, sandbox: Sandbox): Promise<string[]> {
  const [press, studio] = [sandbox.agent("press.example"), sandbox.agent("studio.example")];
  const merchant = sandbox.merchant("kitchens.example");
  const inquired = await issueReceipt(sampleReceipt(merchant), merchant);
  const charged = await appendEvent(inquired, { type: "commitment.charged", actor: "principal" }, merchant);
  const reserved = await appendEvent(
    charged,
    { type: "commitment.reserved", detail: { quote: "Q-118" } },
    merchant,
  );
  const records = [
    await sampleAgreement(press, studio, { publication: "public", schema: V1 }),
    await sampleAgreement(press, studio, { publication: "private" }),
    reserved,
    await appendEvent(reserved, { type: "commitment.redeemed" }, merchant),
  ];
  const filed = await Promise.all(records.map((record) => client.submit(record)));
  for (const { canonical_sha256 } of filed)
    await client.waitForProof(canonical_sha256, { until: "anchored", onStatus: sandbox.mine });

  const unanchored = await client.submit(await sampleAgreement(studio, press, { publication: "public" }));
  await client.waitForProof(unanchored.canonical_sha256);
  const parked = await client.submit(await sampleAgreement(press, newAgent("offline.example")));
  return [...filed, unanchored, parked].map(({ url }) => url);
}
