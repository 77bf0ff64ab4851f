import { generatePrivateKey, signerFromPem } from "chirograph";
import { createParty } from "chirograph/agent";

const buyer = await createParty({
  domain: "buyer.example",
  signer: signerFromPem(generatePrivateKey()),
  server: process.env.CHIROGRAPH_URL ?? "http://127.0.0.1:8080",
  folder: "buyer-evidence",
});
const price = { currency: "EUR", amount: "480.00" };
const terms = { what: "Translate a manual", disclosure_url: "https://seller.example/terms", ...price };
const agreed = await buyer.propose({ to: "seller.example", role: "payer", terms }, { until: "anchored" });
console.log(`${agreed.report.result}: ${agreed.file}`);
await buyer.close();
