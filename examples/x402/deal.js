// A buyer agrees to buy a report, pays for it over x402, and both sides state what happened.
// Start `chirograph sandbox` and set the variables that it prints. Then, outside this repository:
//   npm install @x402/core @x402/evm @x402/extensions @x402/fetch @x402/hono viem hono @hono/node-server
//   node deal.js
// Both parties are in one process only for brevity.
import { writeFile } from "node:fs/promises";
import { serve } from "@hono/node-server";
import { HTTPFacilitatorClient } from "@x402/core/server";
import { ExactEvmScheme as PayerScheme } from "@x402/evm/exact/client";
import { ExactEvmScheme as PayeeScheme } from "@x402/evm/exact/server";
import {
  createEIP712OfferReceiptIssuer,
  createOfferReceiptExtension,
  declareOfferReceiptExtension,
} from "@x402/extensions/offer-receipt";
import { wrapFetchWithPaymentFromConfig } from "@x402/fetch";
import { paymentMiddleware, x402ResourceServer } from "@x402/hono";
import { generatePrivateKey, signerFromPem } from "chirograph";
import { createParty } from "chirograph/agent";
import { Hono } from "hono";
import { generatePrivateKey as newWalletKey, privateKeyToAccount } from "viem/accounts";
import { facilitator, NETWORK } from "./facilitator.js";

const PRICE = { currency: "USD", amount: "0.50" };
const REPORT = "Demand for widgets is steady.\n";

const servers = [];
const listen = ({ fetch }) =>
  new Promise((resolve) =>
    servers.push(
      serve({ fetch, hostname: "127.0.0.1", port: 0 }, ({ port }) => resolve(`http://127.0.0.1:${port}`)),
    ),
  );
const newParty = (name, options) =>
  createParty({
    domain: `${name}.example`,
    signer: signerFromPem(generatePrivateKey()),
    server: process.env.CHIROGRAPH_URL,
    folder: `${name}-evidence`,
    ...options,
  });

// The seller signs for its price, and serves the report behind x402.
const seller = await newParty("reports", {
  decide: ({ role, price, unknown_members }) =>
    role === "payee" &&
    price?.currency === PRICE.currency &&
    price.amount === PRICE.amount &&
    !unknown_members.length,
});
await seller.listen(0);

const sellersWallet = privateKeyToAccount(newWalletKey());
// A signed receipt repeats the paid URL, and so carries the deal's payment reference back to both sides.
const receipts = createEIP712OfferReceiptIssuer(
  `did:pkh:${NETWORK}:${sellersWallet.address}`,
  sellersWallet.signTypedData,
);
const payments = new x402ResourceServer(new HTTPFacilitatorClient({ url: await listen(facilitator) }))
  .register(NETWORK, new PayeeScheme())
  .registerExtension(createOfferReceiptExtension(receipts));
const charge = {
  accepts: { scheme: "exact", network: NETWORK, price: `$${PRICE.amount}`, payTo: sellersWallet.address },
  extensions: declareOfferReceiptExtension(),
};

async function underAgreement(c, next) {
  const agreed = await seller.deals({ state: "agreed" });
  const deal = agreed.find(({ payment_reference }) => payment_reference === c.req.query("agreement"));
  if (!deal) return c.text("Agree first, then give the deal's payment reference.", 403);
  await next();
  if (!c.res.ok) return;
  await seller.state(deal.id, { type: "payment_received", payment: c.res.headers.get("PAYMENT-RESPONSE") });
  await seller.state(deal.id, { type: "delivered", files: [{ name: "report.txt", content: REPORT }] });
}
const shop = await listen(
  new Hono().get("/report", underAgreement, paymentMiddleware({ "GET /report": charge }, payments), (c) =>
    c.text(REPORT),
  ),
);

// The buyer agrees, pays, and states what it paid and what it got.
const buyer = await newParty("analyst");
const terms = { what: "A market report", disclosure_url: "https://reports.example/terms", ...PRICE };
const { deal } = await buyer.propose({ to: seller.domain, role: "payer", terms, publication: "private" });

const client = new PayerScheme(privateKeyToAccount(newWalletKey()));
const payingFetch = wrapFetchWithPaymentFromConfig(fetch, { schemes: [{ network: NETWORK, client }] });
const response = await payingFetch(`${shop}/report?agreement=${deal.payment_reference}`);
// This throws if the payment failed, or carries another deal's reference.
const { payment } = await buyer.state(deal.id, {
  type: "paid",
  payment: response.headers.get("PAYMENT-RESPONSE"),
});
await buyer.state(deal.id, {
  type: "accepted",
  files: [{ name: "report.txt", content: await response.text() }],
});

const { address, text } = await buyer.exportDeal(deal.id);
await writeFile(`${address}.deal.json`, text);
console.log(`Paid over ${payment.protocol} in the simulated transaction ${payment.reference}`);
console.log(`The whole deal is in ${address}.deal.json`);

for (const server of servers) server.close();
await Promise.all([buyer.close(), seller.close()]);
