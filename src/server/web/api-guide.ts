// The first part of the API page: from no key to a bundle, with nothing of Chirograph's installed. A test runs each example.

import { html } from "hono/html";
import { sha256Hex } from "../../core/base/platform.js";
import { draftAgreement } from "../../core/records/agreement/draft.js";
import { STEPS, type Step } from "../../core/records/receipt/verify.js";
import type { Html } from "../../render/html/text.js";
import { shellWord } from "../../render/terminal.js";

const party = (domain: string, role: "payer" | "payee", public_key: string, other: string) => ({
  domain,
  role,
  public_key,
  agent_card_sha256: sha256Hex(`the card of ${domain}`),
  conduct_record: { url: `https://ratings.example/${other}`, sha256: sha256Hex(`the conduct of ${other}`) },
});

// The two keys are those of RFC 8032's first test vectors.
const unsignedRecord = () =>
  draftAgreement({
    parties: [
      party("buyer.example", "payer", "11qYAYKxCrfVS/7TyWQHOg7hcvPapiMlrwIaaPcHURo=", "seller.example"),
      party("seller.example", "payee", "PUAXw+hDiVqStwqnTRt+vJyYLM8uxJaMwM1V8Sr0Zgw=", "buyer.example"),
    ],
    terms: {
      what: "Translate a 40-page manual from German into English",
      disclosure_url: "https://seller.example/terms",
      currency: "EUR",
      amount_minor_units: 48_000,
      minor_unit_scale: 2,
    },
    recorder: "records.example",
    publication: "public",
    agreed_at: "2026-10-01T09:30:00Z",
    agreement_id: "3d4b391617c615c288f4eba65b085c6b",
  });

const MAKE_KEY = `openssl genpkey -algorithm ed25519 -out key.pem
KEY=$(openssl pkey -in key.pem -pubout -outform DER | tail -c 32 | base64)
echo "{\\"public_key_ed25519_b64\\": \\"$KEY\\"}" > agreement-key.json`;

const SIGN = `# python3 sign.py agreement.json key.pem buyer.example
import base64, json, pathlib, sys
from cryptography.hazmat.primitives.serialization import load_pem_private_key

def canonical(value):
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return text.encode()

file, key_file, domain = pathlib.Path(sys.argv[1]), pathlib.Path(sys.argv[2]), sys.argv[3]
record = json.loads(file.read_bytes())
others = record.pop("signatures")
key = load_pem_private_key(key_file.read_bytes(), password=None)
signature = key.sign(b"a2a-agreement-v1.1\\n" + canonical(record))
own = {"alg": "ed25519", "domain": domain, "signature": base64.b64encode(signature).decode()}
file.write_bytes(canonical({**record, "signatures": others + [own]}))`;

const FILED = `{
  "canonical_sha256": "98502d71…",
  "kind": "agreement",
  "status": "pending_anchor",
  "report": { "verdict": "accepted", "findings": [] },
  "bundle": { "schema": "chirograph-bundle-v1" }
}`;

const REFUSED = `{
  "error": "refused",
  "report": {
    "verdict": "refused",
    "refusals": [{ "code": "one_sided", "pointer": "/signatures", "why": "…" }]
  }
}`;

const RECEIPT_STEPS: Record<Step, string> = {
  schema:
    "It has the right shape, with no unknown member and no fraction, and its key_url is on the issuer's origin.",
  hash_chain: "Each event's hash covers the event before it, and all of the receipt outside its events.",
  signatures: "Each event is signed by the issuer's key that has its kid.",
  lifecycle:
    "Each event may follow the one before, time never runs backwards, and nothing is reserved or redeemed after expiry.",
};

const example = (name: string, text: string) => html`<pre id="example-${name}" tabindex="0">${text}</pre>`;

export function apiGuide(publicUrl: string): Html {
  const route = shellWord(`${publicUrl}/agreement`);
  const post = `curl -H 'Prefer: wait=10' --data-binary @agreement.json \\\n  ${route}`;
  const download = `SHA=$(openssl dgst -sha256 -r agreement.json | cut -c 1-64)\ncurl --fail -O ${route}/$SHA.bundle.json`;
  return html`
    <h2 id="guide">Sign and file an agreement</h2>
    <p>The <code>chirograph</code> command and library do these steps for you. Here they are with common tools.</p>
    <h3>1. Each party publishes a key</h3>
    ${example("key", MAKE_KEY)}
    <p>Keep <code>key.pem</code> secret. Serve the other file at <code>https://YOUR-DOMAIN/.well-known/agreement-key.json</code>,
      with no redirect. That is what ties the key to the domain: the service fetches it when the record is filed.</p>
    <h3>2. One party drafts the record</h3>
    <p>Each party's entry holds its public key, the hash of its own agent card, and the hash of the conduct record that it read about
      the <em>other</em> party. <a href="#AgreementV1_1">Every member</a> is listed below. In this example, replace the domains, keys and hashes with your own.</p>
    <details><summary>An unsigned agreement.json</summary>${example("record", JSON.stringify(JSON.parse(unsignedRecord()), null, 2))}</details>
    <h3>3. Both parties sign it</h3>
    <p>A record's canonical form is UTF-8 JSON with no white space, its names sorted by code point, and no escapes but those that
      JSON requires. The signed bytes are <code>a2a-agreement-v1.1</code>, a line feed, and the canonical form without
      <code>signatures</code>. (A v1 record has no such prefix.) The signature is Ed25519, in padded Base64.</p>
    ${example("sign", SIGN)}
    <h3>4. Either party files it</h3>
    ${example("post", post)}
    <p>The answer is 201 with <a href="#Status">the record's status</a>, which is abridged here:</p>
    ${example("filed", FILED)}
    <p>A record that breaks a rule gets 422, with <a href="#refusals">a code</a> for each fault and the member to change:</p>
    ${example("refused", REFUSED)}
    <h3>5. Both keep the bundle</h3>
    <p>The first bundle has no time yet. A few hours later the status is <code>anchored</code>, and the bundle has its block.</p>
    ${example("bundle", download)}
    <h3>Receipts</h3>
    <p>An issuer signs <a href="#Receipt">a Symbolon receipt</a> alone, and files it with <a href="#fileReceipt"><code>POST /receipt</code></a>.
      It serves its keys at <code>https://ITS-DOMAIN/.well-known/symbolon.json</code>. <code>chirograph receipt</code> makes both files.</p>
    <p>A receipt is checked in four steps, in this order. Its report gives each one's result in <code>steps</code>,
      and the 422 for an invalid receipt names the first that fails in <code>step</code>.</p>
    <dl>${STEPS.map((step) => html`<dt><code>${step}</code></dt><dd>${RECEIPT_STEPS[step]}</dd>`)}</dl>`;
}
