import { randomBytes } from "node:crypto";
import { ChirographClient } from "../../src/client/client.js";
import { sampleAgreement } from "../../src/sandbox/samples.js";

export const inSeconds = (seconds) => new Date(Date.now() + seconds * 1000).toISOString();

/** Two parties that no other test shares, and their signed offers. */
export function newPair({ sandbox }) {
  const name = randomBytes(4).toString("hex");
  const [buyer, seller] = ["buyer", "seller"].map((role) => sandbox.agent(`${role}-${name}.example`));
  const offer = ({ file_by = inSeconds(600), opened_by = buyer.domain, ...changes } = {}) =>
    sampleAgreement(buyer, seller, { ...changes, offer: { file_by, opened_by } });
  return { buyer, seller, offer };
}

/** Every page of a party's feed, as one. */
export async function readFeed({ url }, party, options = {}) {
  const client = new ChirographClient(url, { patienceSeconds: 0 });
  const filings = [];
  for (let pages = 1, { cursor } = options; pages < 100; pages++) {
    const page = await client.feed(party, { ...options, cursor });
    filings.push(...page.filings);
    if (page.complete_until)
      return { ...page, filings, pages, records: filings.map((entry) => entry.record_canonical) };
    cursor = page.cursor;
  }
  throw new Error("The feed has no last page.");
}

/** The codes of a refusal, or the status of any other answer. */
export const outcomeOf = ({ status, json }) => (status === 422 ? json.codes.join() : status);
