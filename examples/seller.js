import { generatePrivateKey, signerFromPem } from "chirograph";
import { createParty } from "chirograph/agent";

const seller = await createParty({
  domain: "seller.example",
  signer: signerFromPem(generatePrivateKey()),
  server: process.env.CHIROGRAPH_URL ?? "http://127.0.0.1:8080",
  folder: "seller-evidence",
  // Only `true` signs. A string declines, and is sent as the reason.
  decide: ({ role, price, unknown_members: extra }) =>
    (role === "payee" && price?.currency === "EUR" && Number(price.amount) >= 400 && !extra.length) ||
    "We sell for EUR 400 or more, with no extra terms.",
});
console.log(`seller.example is listening on port ${await seller.listen(0)}`);
