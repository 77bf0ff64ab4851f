// Runs the reference cases. It is bundled for the browser too, so it uses nothing of Node's.
import { verifyAgreement, verifyReceipt } from "../../src/verify/index.js";

/** The rule book does not have these. */
const OUR_OWN_FINDINGS = ["conduct_url_on_party_domain", "lower_bound_unchecked"];

const codes = (remarks) => [...new Set(remarks.map(({ code }) => code))].sort();

/** Each case's outcome, and how it departs from the expected one. */
export async function runAgreementCase({ record_text, keys, options = {}, ...expected }) {
  const chained = Object.entries(options?.successions ?? {}).map(([url, succession]) => {
    const listed = keys[url];
    return [url, { public_key_ed25519_b64: listed.public_key_ed25519_b64 ?? listed, succession }];
  });
  const report = await verifyAgreement(record_text, {
    keys: keys && { ...keys, ...Object.fromEntries(chained) },
    now: options?.now,
    recorderDomain: options?.recorder_domain,
    anchoredBlock: options?.anchored_block,
  });
  const outcome = {
    verdict: report.verdict,
    refusals: codes(report.refusals),
    findings: codes(report.findings),
    canonical_sha256: report.canonical_sha256,
    signing_sha256: report.signing_sha256,
    valid_signatures: report.signatures?.filter(({ result }) => result === "valid").length ?? 0,
  };
  const faults = ["verdict", "canonical_sha256", "signing_sha256", "valid_signatures"]
    .filter((name) => expected[name] != null && expected[name] !== outcome[name])
    .map((name) => `${name} is ${outcome[name]}, not ${expected[name]}`);
  for (const list of ["refusals", "findings"]) {
    faults.push(
      ...(expected[list] ?? [])
        .filter((code) => !outcome[list].includes(code))
        .map((code) => `${list} lack ${code}`),
    );
  }
  if (expected.verdict === "accepted") {
    faults.push(
      ...outcome.findings
        .filter((code) => ![...expected.findings, ...OUR_OWN_FINDINGS].includes(code))
        .map((code) => `unexpected finding ${code}`),
    );
  }
  return { outcome, faults };
}

export async function runReceiptCase({ receipt_text, keys_text, keys_origin, now, ...expected }) {
  const { verdict, state, step } = await verifyReceipt(receipt_text, {
    keys: { origin: keys_origin, document: keys_text },
    now,
  });
  const outcome = { verdict, state: state ?? null, step: step ?? null };
  const faults = ["verdict", "state", "step"]
    .filter((name) => name in expected && expected[name] !== outcome[name])
    .map((name) => `${name} is ${outcome[name]}, not ${expected[name]}`);
  return { outcome, faults };
}

export async function runFormatCases({ agreements, receipts }) {
  const results = [];
  for (const each of agreements) results.push({ name: each.name, ...(await runAgreementCase(each)) });
  for (const each of receipts) results.push({ name: each.name, ...(await runReceiptCase(each)) });
  return results;
}
