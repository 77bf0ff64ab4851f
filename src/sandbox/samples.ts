// Made-up parties and their records, all under the reserved name .example.
import type { Signer } from "../core/base/ed25519.js";
import { randomHex, toUtf8 } from "../core/base/encoding.js";
import { wholeSeconds } from "../core/base/instant.js";
import { sha256Hex } from "../core/base/platform.js";
import { generatePrivateKey, signerFromPem } from "../core/base/private-key.js";
import { V1 } from "../core/records/agreement/canonical.js";
import { type AgreementDescription, draftAgreement } from "../core/records/agreement/draft.js";
import { defaultKeyUrl } from "../core/records/agreement/key-set.js";
import { signAgreement } from "../core/records/agreement/sign.js";
import {
  addIssuerKey,
  type Issuer,
  type ReceiptDescription,
  termsDigest,
} from "../core/records/receipt/issue.js";
import { wellKnownUrl } from "../core/records/receipt/shapes.js";

export interface Agent {
  domain: string;
  keyUrl: string;
  signer: Signer;
}

export const newAgent = (domain: string): Agent => ({
  domain,
  keyUrl: defaultKeyUrl(domain),
  signer: signerFromPem(generatePrivateKey()),
});

export function sampleDescription(
  payer: Agent,
  payee: Agent,
  changes: Partial<AgreementDescription> = {},
): AgreementDescription {
  const party = ({ domain, keyUrl, signer }: Agent, role: "payer" | "payee", other: Agent) => ({
    domain,
    role,
    key_url: keyUrl,
    public_key: signer.publicKey,
    agent_card_sha256: sha256Hex(`agent card of ${domain}`),
    conduct_record: {
      url: `https://ratings.example/conduct/${other.domain}`,
      sha256: sha256Hex(`conduct of ${other.domain}`),
    },
  });
  const price =
    changes.schema === V1 ? { amount: "480.00" } : { amount_minor_units: 48_000, minor_unit_scale: 2 };
  return {
    parties: [party(payer, "payer", payee), party(payee, "payee", payer)],
    recorder: "records.example",
    ...changes,
    terms: {
      what: `Translate a 40-page manual from German into English, order ${randomHex(5)}`,
      disclosure_url: `https://${payee.domain}/terms`,
      currency: "EUR",
      ...price,
      ...changes.terms,
    },
  };
}

export async function signedByBoth(draft: string, ...agents: [Agent, Agent]): Promise<string> {
  let text = draft;
  for (const { signer, domain } of agents) text = (await signAgreement(text, signer, { domain })).text;
  return text;
}

export const sampleAgreement = (
  payer: Agent,
  payee: Agent,
  changes?: Partial<AgreementDescription>,
): Promise<string> => signedByBoth(draftAgreement(sampleDescription(payer, payee, changes)), payer, payee);

export interface Merchant extends Issuer {
  origin: string;
  keyUrl: string;
}

export function newMerchant(domain: string): Merchant {
  const signer = signerFromPem(generatePrivateKey());
  const origin = `https://${domain}`;
  return {
    origin,
    keyUrl: wellKnownUrl(origin),
    signer,
    keys: addIssuerKey(undefined, "first", signer.publicKey),
  };
}

export const sampleReceipt = (
  { origin }: Merchant,
  expiresAt = wholeSeconds(new Date(Date.now() + 60 * 86_400_000)),
): ReceiptDescription => ({
  issuer: { name: "Example Kitchen Fitters", id: origin },
  principal_ref: "customer-2041",
  agent: { id: "urn:agent:example-planner" },
  commitment: {
    amount_decimal: "150.00",
    currency: "EUR",
    terms_url: `${origin}/planning-fee`,
    terms_digest: termsDigest(toUtf8("The planning fee is credited against the final price.\n")),
    expires_at: expiresAt,
    payment_reference: { type: "manual_transfer", ref: "TRANSFER-0193" },
  },
});
