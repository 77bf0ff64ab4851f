import { canonicalJson } from "../../src/core/records/agreement/canonical.js";

/** A key set's entry for a party that has handed over to `next`, with the chain that says so. */
export function handedOver(party, next, { reason = "rotation", signers = ["old", "new"], ...changes } = {}) {
  const body = {
    schema: "a2a-key-succession-v0",
    domain: party.domain,
    purpose: "agreement",
    reason,
    old_public_key_ed25519_b64: party.signer.publicKey,
    new_public_key_ed25519_b64: next.signer.publicKey,
    effective_block: 900,
    prev_succession_sha256: null,
    ...changes,
  };
  const message = Buffer.from(`${body.schema}\n${canonicalJson(body)}`);
  const signatures = signers.map((by) => ({
    by,
    sig: (by === "old" ? party : next).signer.sign(message).toString("base64"),
  }));
  return { public_key_ed25519_b64: next.signer.publicKey, succession: [{ ...body, signatures }] };
}
