// What can be added to a filed record: the files that it pins, and subscriptions.
//
// Whether an addition is accepted tells who the record's parties are. So for a private record, only a caller who
// shows that it holds the record is told. Anyone else's addition is handled alike, but gets one uniform answer.
import { randomBytes } from "node:crypto";
import * as v from "valibot";
import {
  type PinnedFileDocument,
  type SubscriptionDocument,
  SubscriptionRequestShape,
} from "../../core/api/documents.js";
import { readJson } from "../../core/base/json.js";
import { sha256Hex } from "../../core/base/platform.js";
import { hostOf, isUnder } from "../../core/records/agreement/definitions.js";
import type { RecordFacts } from "../../core/records/format.js";
import type { PinnedFile } from "../store/pins.js";
import { SUBSCRIPTIONS_PER_RECORD } from "../store/webhooks.js";
import { badRequest, Failure, notFound } from "./failure.js";
import { type Site, urlOf } from "./status.js";

const MAX_SUBSCRIPTION_URL_LENGTH = 2048;

/** The record to add to. `holderProof` is its identity, which only someone who has the record can compute. */
export interface Target {
  facts: RecordFacts;
  holderProof?: string;
}

const mayLearnOutcome = ({ facts, holderProof }: Target) =>
  facts.visibility !== "private" || holderProof?.toLowerCase() === facts.identity;

const UNCONFIRMED =
  "This record is private, so the answer does not say whether the request was accepted. To be told, send the record's signing_sha256 in the header Chirograph-Holder.";

function hideRefusal(error: unknown): void {
  if (!(error instanceof Failure)) throw error;
}

const erasedMeanwhile = () => notFound("The record is no longer on file.");

export async function attach(
  site: Site,
  target: Target,
  file: PinnedFile,
): Promise<{ status: number; value: PinnedFileDocument }> {
  const { sha256 } = file;
  if (mayLearnOutcome(target))
    return { status: await storeFile(site, target.facts, file), value: { sha256, held: true } };
  requireMatch(file);
  await storeFile(site, target.facts, file).catch(hideRefusal);
  return { status: 201, value: { sha256, held: null, why: UNCONFIRMED } };
}

function requireMatch({ sha256, content }: PinnedFile): void {
  const found = sha256Hex(content);
  if (found === sha256) return;
  const why = `The body's SHA-256 is ${found}, not the one in the URL. Send the file's exact bytes.`;
  throw new Failure(422, "hash_mismatch", why);
}

async function storeFile({ store }: Site, { address, pins }: RecordFacts, file: PinnedFile): Promise<number> {
  if (!pins.some(({ sha256 }) => sha256 === file.sha256))
    throw new Failure(
      422,
      "not_pinned",
      "The record pins no file with this hash. Its status lists those that it does.",
    );
  requireMatch(file);
  const result = await store.pinWriter.add(address, file);
  if (result === "not_on_file") throw erasedMeanwhile();
  return result === "added" ? 201 : 200;
}

export function urlToSubscribe(body: Uint8Array): string {
  const { value } = readJson(body);
  if (v.is(SubscriptionRequestShape, value)) return value.url;
  throw badRequest('The body must be JSON such as {"url": "https://shop.example/hook"}.');
}

export async function subscribe(
  site: Site,
  target: Target,
  text: string,
): Promise<{ status: number; value: SubscriptionDocument }> {
  const url = URL.parse(text);
  if (
    url?.protocol !== "https:" ||
    url.username ||
    url.password ||
    url.href.length > MAX_SUBSCRIPTION_URL_LENGTH
  ) {
    const why = `url must be an https URL of at most ${MAX_SUBSCRIPTION_URL_LENGTH} characters, with no user name or password.`;
    throw new Failure(422, "bad_url", why);
  }
  const subscription = { url: url.href, secret: `whsec_${randomBytes(32).toString("base64")}` };
  const stored = storeSubscription(site, target.facts, subscription);
  if (mayLearnOutcome(target)) {
    await stored;
    return { status: 201, value: { ...subscription, confirmed: true } };
  }
  await stored.catch(hideRefusal);
  return { status: 201, value: { ...subscription, confirmed: false, why: UNCONFIRMED } };
}

async function storeSubscription(
  site: Site,
  facts: RecordFacts,
  { url, secret }: { url: string; secret: string },
) {
  const host = hostOf(url);
  const domains = facts.publishers.map(({ domain }) => domain);
  if (!domains.some((domain) => isUnder(host, domain)))
    throw new Failure(
      422,
      "bad_url",
      `url must be on the domain of one of the record's parties: ${domains.join(" or ")}.`,
    );
  const recordUrl = urlOf(site, facts.kind, facts.address);
  const result = await site.store.subscriptions.add(facts, { url, host, secret, recordUrl });
  if (result === "not_on_file") throw erasedMeanwhile();
  if (result === "over_limit") {
    const why = `The record already has ${SUBSCRIPTIONS_PER_RECORD} subscriptions, which is the limit. Poll its status instead.`;
    throw new Failure(422, "too_many_subscriptions", why);
  }
}
