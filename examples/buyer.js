import { generatePrivateKey, signerFromPem } from "chirograph";
import { createParty } from "chirograph/agent";

const buyer = await createParty({
  domain: "buyer.example",
  signer: signerFromPem(generatePrivateKey()),
  server: process.env.CHIROGRAPH_URL,
  folder: "buyer-evidence",
});
const price = { currency: "EUR", amount_minor_units: 48000, minor_unit_scale: 2 };
const terms = { what: "Translate a manual", disclosure_url: "https://seller.example/terms", ...price };
const order = { to: "seller.example", role: "payer", terms };
const { file, report } = await buyer.propose(order, { until: "anchored" });
console.log(`${report.verdict}: ${file}`);
await buyer.close();
