import { sha256Hex } from "../../src/core/base/platform.js";
import { draftAgreement } from "../../src/core/records/agreement/draft.js";
import { newAgent, sampleDescription, signedByBoth } from "../../src/sandbox/samples.js";

export const measurer = newAgent("measurer.example");

/** A walk of a party, and the card in which the party presents its signature. */
export function presented(party, { by = measurer, saw = party, signer = by.signer } = {}) {
  const walk = JSON.stringify({
    schema: "jidec-path-v1",
    purpose: `chirograph-party-walk-v1: https://${saw.domain}`,
    walked_at: "2026-10-01T09:00:00Z",
    base: `https://${saw.domain}`,
    witness: { name: "A measurer", key_url: `https://${by.domain}/key` },
    assertions: [{ claim: "card_bytes_stable: same", result: true }],
    agreement_key: {
      url: saw.keyUrl,
      public_key_ed25519_b64: saw.signer.publicKey,
      first_seen: "2026-09-01T00:00:00Z",
    },
  });
  const conduct_record = {
    sha256: sha256Hex(walk),
    signature_ed25519_b64: signer.sign(Buffer.from(walk)).toString("base64"),
    public_key_ed25519_b64: by.signer.publicKey,
  };
  return { walk, card: JSON.stringify({ capabilities: { extensions: [{ params: { conduct_record } }] } }) };
}

/** `documents` are what each of the two parties presents. */
export async function bundleWithWalks(log, [buyer, seller], documents) {
  const description = sampleDescription(buyer, seller);
  for (const [i, party] of description.parties.entries()) {
    party.agent_card_sha256 = sha256Hex(documents[i].card);
    party.conduct_record.sha256 = sha256Hex(documents[1 - i].walk);
  }
  const [bundle] = await log.anchor(await signedByBoth(draftAgreement(description), buyer, seller));
  const files = documents.flatMap(Object.values);
  return JSON.stringify({
    ...bundle,
    pinned: Object.fromEntries(files.map((file) => [sha256Hex(file), btoa(file)])),
  });
}
