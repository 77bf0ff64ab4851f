// node examples/two-agents.js buyer.pem seller.pem
// Both keys are in one process here only for brevity. What passes between real parties is `text`.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { ChirographClient, draftAgreement, signAgreement, signerFromPem, verifyBundle } from "chirograph";

const [buyer, seller] = process.argv.slice(2).map((file) => signerFromPem(readFileSync(file)));
if (!buyer || !seller) throw new Error("Name the buyer's key file and the seller's.");

// These stand in for each party's own agent card, and for the conduct record that it read about the other.
const sha256 = (text = "") => createHash("sha256").update(text).digest("hex");
const pins = (own = "", other = "") => ({
  agent_card_sha256: sha256(`agent card of ${own}`),
  conduct_record: { url: `https://ratings.example/${other}`, sha256: sha256(`conduct of ${other}`) },
});

const [payer, payee] = ["buyer.example", "seller.example"];
let text = draftAgreement({
  parties: [
    { domain: payer, role: "payer", public_key: buyer.publicKey, ...pins(payer, payee) },
    { domain: payee, role: "payee", public_key: seller.publicKey, ...pins(payee, payer) },
  ],
  terms: {
    what: "Proofreading",
    disclosure_url: "https://seller.example/terms",
    currency: "EUR",
    fee_basis: "per page",
  },
  recorder: "records.example",
});
for (const signer of [buyer, seller]) ({ text } = await signAgreement(text, signer));

const client = new ChirographClient(process.env.CHIROGRAPH_URL ?? "http://127.0.0.1:8080");
const { canonical_sha256: address } = await client.submit(text);
await client.waitForProof(address);
const { log_key: logKey } = await client.describe();
const { checks } = await verifyBundle(await client.fetchBundle(address), { logKey });
for (const [name, { result }] of Object.entries(checks)) console.log(`${name}: ${result}`);
