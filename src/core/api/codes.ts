// What each code in an answer means, for the API reference. The refusals follow the rule book's sections 4 to 6, and
// the findings its section 7.

export const REFUSALS = {
  too_deep: "The record nests more than 31 levels deep, or has more than 20,000 values.",
  bad_json: "The text is not UTF-8, not JSON, or not one JSON object.",
  duplicate_json_key: "A name appears twice in one object.",
  bad_text:
    "A string has a control character, a lone surrogate or more than 4,096 code points, or an array has more than 64 items.",
  too_large: "The canonical record is over 16 KiB (v1.1) or 64 KiB (v1).",
  bad_schema: "schema is neither a2a-agreement-v1 nor a2a-agreement-v1.1.",
  not_canonical:
    "A v1.1 record was not sent in its canonical form: names sorted, no white space and no needless escapes.",
  unsafe_number:
    "A number is too large to be read exactly, or a v1.1 record has a fraction in its terms or its recorder.",
  bad_agreement_id: "agreement_id is not 32 lower-case hex digits.",
  bad_agreed_at: "agreed_at is not a real UTC time such as 2026-10-01T09:30:00Z.",
  bad_lower_bound: "lower_bound is present, but does not name a Bitcoin block by its height and hash.",
  not_two_parties: "parties is not an array of two.",
  bad_party: "One of the parties is not an object.",
  bad_domain: "A member that names a domain does not hold a domain name.",
  bad_key_url: "A key_url is not a plain https URL, or is not on its party's domain.",
  self_agreement: "The two parties have the same domain, or one is a subdomain of the other.",
  bad_role: "A party's role is not payer, payee or peer.",
  roles_inconsistent: "The roles are neither a payer and a payee, nor two peers.",
  bad_public_key: "A party's key is not a usable Ed25519 public key in padded Base64.",
  same_public_key: "Both parties have the same key.",
  bad_card_sha: "agent_card_sha256 is not 64 lower-case hex digits.",
  missing_conduct_sha: "A party does not pin a conduct record.",
  bad_conduct_sha: "A conduct record's hash is not 64 lower-case hex digits.",
  conduct_subject_wrong: "The conduct record that a party pins is not about the other party.",
  conduct_self_measured_undeclared:
    "One of the parties measured a conduct record, and self_measured is not true.",
  missing_field: "A required member is missing, or is of the wrong type. The pointer says which.",
  bad_consideration: "terms.consideration is neither money nor none.",
  bad_currency: "terms.currency is not three capital letters.",
  bad_amount:
    "amount_minor_units is not a whole number of zero or more, or minor_unit_scale is not one from 0 to 4.",
  terms_contradict_roles:
    "The terms and the roles disagree about who pays whom, or about whether anyone pays.",
  bad_recorder:
    "recorder lacks its domain, is_a_party or a fee with a basis, or a fee whose basis is none has an amount.",
  recorder_undisclosed:
    "recorder.is_a_party does not match whether the recorder shares a domain with a party.",
  fee_tied_to_outcome:
    "The recorder's fee is not a fixed one: its basis, or one of its members, could make it depend on the deal.",
  bad_record_paid_by: "record_paid_by is not both, neither, third_party or one of the parties.",
  disclaimer_missing: "establishes or does_not_establish is not a list of one or more sentences.",
  establishes_overclaims:
    "establishes claims what a signature cannot show, such as delivery, payment or a binding contract.",
  disclaimer_incomplete:
    "does_not_establish does not mention all of performance, a contract, the conduct record and payment.",
  one_sided: "The record does not have a usable signature from each of the two parties.",
  extra_signatures: "The record has more than two signatures.",
  bad_signature: "A signature's entry is malformed, or its key is not usable.",
  signature_not_a_party: "A signature names a domain that is not one of the parties.",
  signature_key_url_present:
    "A v1.1 signature's entry has a key_url, which only the signed party entry may have.",
  key_url_not_pinned: "A v1 signature's key_url differs from its party's.",
  key_url_unreachable:
    "The key at a key_url could not be fetched, or was not given. This is a reason to try again, not a verdict.",
  key_url_mismatch: "The key that the party publishes is not the one in the record.",
  signatures_disagree:
    "One signature is valid and the other is not, so the parties may have signed different bytes.",
  signature_invalid: "No signature is valid for these bytes, and at least one is wrong.",
  signed_after_retirement:
    "The record's lower_bound shows that it was signed after the party had replaced this key.",
  signed_after_compromise:
    "The record's lower_bound shows that it was signed after the party had declared this key compromised.",
  bad_offer: "offer lacks a UTC time in file_by, a party's domain in opened_by, or 32 hex digits in nonce.",
  bad_amendment: "amends or ends is not a SHA-256, the record has both, or it has one of them and no offer.",
  bad_disclosure_sha: "terms.disclosure_sha256 is not 64 lower-case hex digits.",
  bad_statement:
    "A statement lacks a member, has an unknown one, or has one of the wrong form. The pointer says which.",
  // Only a service can give the rest.
  offer_lapsed: "The time in offer.file_by has passed.",
  agreement_id_used:
    "Another record of this deal has been filed: it has the same agreement_id, opened_by and two domains.",
  wrong_recorder: "The record has an offer, and names another service as its recorder.",
  already_replaced: "The agreement that this record amends or ends has already been replaced.",
  unknown_agreement: "The statement is about an agreement that this service does not hold.",
  not_a_party: "The statement's domain is not a party to the agreement.",
  wrong_key:
    "The statement's key did not sign the agreement, and no chain of handovers leads to it from the key that did.",
  broken_chain: "previous is not the address of this party's newest statement on the agreement.",
  unknown_seen: "seen is not the address of a statement by the other party on the agreement.",
  too_many_statements: "This party has filed as many statements on the agreement as the service allows.",
};

export const FINDINGS = {
  not_canonical:
    "A v1 record's text is not in canonical form, so the file's own hash is not the record's address.",
  not_portable: "The v1 text allows this, but the format author's verifier will refuse it.",
  non_integer_number:
    "A number outside the terms and the fee is a fraction, which other software may write differently.",
  agreed_at_in_future: "agreed_at is later than the time of checking.",
  punycode_domain: "A party's domain is an international name, which can look like another.",
  shared_parent_domain: "The parties' domains end in the same two labels, so they may have one owner.",
  same_conduct_record: "Both parties pin the same conduct record.",
  upstream_unverified: "upstream is recorded as the parties declared it, and is never checked.",
  operator_is_a_party: "The recorder is one of the parties.",
  paid_by_positional: "record_paid_by names a party by its place in the list, rather than by its domain.",
  disclaimer_thin:
    "does_not_establish has fewer than three items, or mentions neither performance nor a contract.",
  key_url_off_domain: "A v1.1 key_url is not on its party's domain. The service does not file such a record.",
  conduct_self_measured: "One of the parties measured a conduct record, and the record says so.",
  succession_broken: "A party's chain of key handovers breaks one of its rules.",
  key_rotated_attributable: "The party has replaced this key, but the record was anchored before it did.",
  key_later_compromised: "The party declared this key compromised after the record was anchored.",
  key_rotated_time_unproven:
    "The party has replaced this key, and no confirmed block shows that the record is older.",
  now_unreadable:
    "The time that was given as the present is not an RFC 3339 time, so agreed_at was not compared with it.",
  conduct_url_on_party_domain:
    "A v1 conduct record's URL is on a party's domain, so it may not be an independent measurement.",
  lower_bound_unchecked: "Nobody has compared lower_bound with the block at that height.",
};

/** The `error` member of a failed answer. */
export const ERRORS: Record<string, string> = {
  bad_request: "The body or a parameter is malformed.",
  unauthorized: "The service requires a bearer token for filing, or the one that was sent is not valid.",
  private: "The record's parties did not publish it, and the request did not show the record.",
  not_found: "There is no such record, file or route.",
  not_sealed_yet: "The record is filed, and will have a bundle in about a second.",
  not_stamped_yet: "The record is filed, and will have a proof once its batch is stamped.",
  slow_body: "The body did not arrive in time.",
  erased: "The operator has erased the record. The answer has the date and the reason.",
  too_large: "The body is over its limit.",
  refused: "The record breaks a rule. Its report gives every reason, and nothing was stored.",
  not_pinned: "The record pins no file with this hash.",
  hash_mismatch: "The file's bytes do not have the hash in the URL.",
  bad_url: "A subscription's URL is not https on the domain of one of the record's parties.",
  too_many_subscriptions: "The record already has four subscriptions.",
  not_named: "The domain's agent card does not name this service in recorders or measurers.",
  no_measurer: "The service has no domain of its own, so it signs no walks.",
  self_witness: "A measurer cannot walk its own host.",
  walk_failed: "The domain's agent card could not be fetched, so there is no walk.",
  rate_limited: "The caller has made too many requests in this minute.",
  internal_error: "The service failed. Its operator's log has the cause.",
  key_url_unreachable:
    "A party's key could not be fetched. With status waiting_for_key the record is parked; without it, send the record again.",
  unavailable: "The service is overloaded, or cannot use its database. Try again.",
  sealing_halted: "The log has stopped signing checkpoints, so that it cannot sign two histories.",
};
