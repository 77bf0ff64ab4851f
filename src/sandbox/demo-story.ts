// What `chirograph demo` shows. Each sentence is said only once it has happened.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { DeclinedError } from "../agent/errors.js";
import type { Decide } from "../agent/exchange/proposal.js";
import type { ProposalRequest } from "../agent/exchange/request.js";
import { openParty } from "../agent/party.js";
import { type ChirographClient, ServiceError } from "../client/client.js";
import { readShape } from "../core/base/shape.js";
import { draftAgreement } from "../core/records/agreement/draft.js";
import { signAgreement } from "../core/records/agreement/sign.js";
import { BundleShape } from "../core/records/bundle.js";
import { refusalsIn } from "../core/records/reports.js";
import type { Playground } from "./playground.js";
import { newAgent, sampleDescription } from "./samples.js";
import type { Sandbox } from "./sandbox.js";

type Step = (sentence: string) => void;

export async function showRefusalAndParking(
  client: ChirographClient,
  sandbox: Sandbox,
  step: Step,
): Promise<void> {
  const [payer, payee] = [sandbox.agent("alder.example"), sandbox.agent("birch.example")];
  const half = await signAgreement(draftAgreement(sampleDescription(payer, payee)), payer.signer);
  const refusal = await client.submit(half.text).catch((error) => error);
  const report = refusal instanceof ServiceError ? refusal.document.report : undefined;
  if (!report) throw new Error("A one-sided record was not refused.");
  step(
    `It takes both signatures or nothing. A record with one is refused: ${refusalsIn(report)
      .map(({ code }) => code)
      .join(", ")}.`,
  );

  sandbox.keyHost.down.add(payee.domain);
  const { status, canonical_sha256 } = await client.submit(
    (await signAgreement(half.text, payee.signer)).text,
  );
  sandbox.keyHost.down.clear();
  await client.waitForProof(canonical_sha256);
  step(
    `While a party's key host is down, its record is parked (${status}). It is filed once the host is back.`,
  );
}

const offerOf = (euros: number): ProposalRequest => ({
  to: "seller.example",
  role: "payer",
  publication: "public",
  terms: {
    what: "Translate a 40-page manual from German into English",
    disclosure_url: "https://seller.example/terms",
    currency: "EUR",
    amount_minor_units: euros * 100,
    minor_unit_scale: 2,
  },
});

const sellersRule: Decide = ({ role, price }) =>
  (role === "payee" && price?.currency === "EUR" && Number(price.amount) >= 400) ||
  "Our price is EUR 400 or more.";

/** Returns the agreement's address, once it is anchored. */
export async function showTwoAgents(
  playground: Playground,
  step: Step,
  signal: AbortSignal,
): Promise<string> {
  const { sandbox, environment, url: server, logKey } = playground;
  const open = (domain: string, decide?: Decide) =>
    openParty(
      {
        domain,
        signer: newAgent(domain).signer,
        server,
        logKey,
        decide,
        recorder: "records.example",
        folder: join(playground.folder, domain),
      },
      { environment, ca: sandbox.keyHost.certificate },
    );
  const [buyer, seller] = [await open("buyer.example"), await open("seller.example", sellersRule)];
  try {
    await Promise.all([buyer.listen(0), seller.listen(0)]);
    step("Two agents start. Each serves its key, its agent card and its conduct record on its own domain.");

    const refusal = await buyer.propose(offerOf(300), { signal }).catch((error) => error);
    if (!(refusal instanceof DeclinedError))
      throw new Error("The low offer was not declined.", { cause: refusal });
    step(`${buyer.domain} proposes EUR 300 for a translation, over A2A. ${refusal.message}`);

    const order = { ...offerOf(480), id: "order-1" };
    const { address, report } = await buyer.propose(order, { signal });
    step(
      `It proposes EUR 480. ${seller.domain} checks the proposal, decides and signs. Both file it as ${address}.`,
    );
    step(
      `The buyer now holds a signed bundle, with ${report.pinned.filter(({ held }) => held).length} pinned files in it.`,
    );

    const mining = setInterval(sandbox.mine, 200);
    const evidence = await buyer
      .propose(order, { until: "anchored", signal })
      .finally(() => clearInterval(mining));
    step(
      `Block ${evidence.report.block?.height} of the simulated chain is mined, and the bundle is anchored.`,
    );
    return evidence.address;
  } finally {
    await Promise.all([buyer.close(), seller.close()]);
  }
}

/** The witnesses are asked in the background, so a bundle can be anchored a moment before it is cosigned. */
export async function cosignedBundle(client: ChirographClient, address: string, step: Step): Promise<string> {
  for (; ; await sleep(100)) {
    const { bundle } = await client.fetchEvidence(address);
    if (!readShape(BundleShape, bundle).value?.witnessed) continue;
    step(
      "The simulated witnesses have cosigned the log, so it cannot show another history to somebody else.",
    );
    return bundle;
  }
}
