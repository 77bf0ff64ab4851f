import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { sha256, sha256Hex } from "../../core/base/platform.js";
import { entryOf, writeFilingNote } from "../../core/records/filing-note.js";
import { type RecordFacts, VERIFIER_VERSION } from "../../core/records/format.js";
import { formatOf } from "../../core/records/kinds.js";
import type { HealthMonitor } from "../health-monitor.js";
import type { Filing } from "../store/filings.js";
import type { NewFiling } from "../store/new-filings.js";
import type { Store } from "../store/store.js";
import { Capacity } from "./capacity.js";
import type { CheckedJudgement, CheckResult } from "./check.js";
import type { Checker, Submitted } from "./checker.js";
import type { Client } from "./clients.js";
import { type ConditionCode, offerRefusals, placeStatement, readersOf, reasonFor } from "./conditions.js";
import { type FetchedKeys, GIVEN_UP, type KeyAnswer, type KeyCache } from "./key-cache.js";
import { LOAD, REQUEST_OVERHEAD_BYTES } from "./limits.js";

export type Outcome =
  | { result: "filed"; facts: RecordFacts; filedAt: string; judgement: CheckedJudgement }
  | { result: "on_file"; first: Filing }
  | { result: "refused"; judgement: CheckedJudgement }
  | { result: "unreachable"; facts: RecordFacts; keyUrl: string; cause: string };

/** A party may have just changed its key, so nothing is refused because of a key that was fetched longer ago than this. */
export const FRESH_MS = 1000;

/** 16 random bytes in hex. Node draws its UUIDs from a pool, where each call of randomBytes is a job of its own. */
const newSalt = () => sha256Hex(randomUUID() + randomUUID()).slice(0, 32);

/** By key URL. */
type Answers = Map<string, KeyAnswer | undefined>;

/** The keys that are at hand, by key URL. */
type Fetched = Map<string, FetchedKeys>;

function fetchedFor({ publishers }: RecordFacts, answerAt: (url: string) => KeyAnswer | undefined): Fetched {
  const fetched: Fetched = new Map();
  for (const { keyUrl } of publishers) {
    const answer = answerAt(keyUrl);
    if (answer?.keys) fetched.set(keyUrl, answer);
  }
  return fetched;
}

/** Only what can pass to another thread. */
const forChecking = (fetched: Fetched) =>
  new Map([...fetched].map(([url, { keys, fingerprint }]) => [url, { keys, fingerprint }]));

const wasJudgedWith = ({ facts, fingerprints }: CheckResult, fetched: Fetched) =>
  facts?.publishers.every(({ keyUrl }, i) => fingerprints[i] === (fetched.get(keyUrl)?.fingerprint ?? null));

export const refusalCodes = ({ refusals }: CheckedJudgement): string[] => [
  ...new Set(refusals.map(({ code }) => code)),
];

/** Checks a record, fetches its keys, checks it again and files it. POST and the retry job both come here. */
export class Intake {
  readonly #awaitingKeys = new Capacity(LOAD.bytesAwaitingKeys);

  constructor(
    private readonly store: Store,
    private readonly checker: Checker,
    private readonly keys: KeyCache,
    private readonly health: HealthMonitor,
    /** Undefined for a service that has no domain, which cannot tell whether an offer names it. */
    private readonly ownDomain: string | undefined,
  ) {}

  /** `checked` is the record's check with the keys that a thread remembered. */
  async take(record: Submitted, checked: CheckResult, client: Client): Promise<Outcome> {
    const { facts } = checked;
    if (!facts) return { result: "refused", judgement: checked.judgement };
    const checks = [checked];
    const judge = async (fetched: Fetched) => {
      const earlier = checks.find((check) => wasJudgedWith(check, fetched));
      if (earlier) return earlier.judgement;
      const check = await this.checker.forFiling(record, forChecking(fetched));
      checks.push(check);
      return check.judgement;
    };

    const freshSince = performance.now() - FRESH_MS;
    const { kind: keyKind } = formatOf(facts.kind).keyDocument;
    // Usually the keys are cached and the thread remembered them, so the insert comes next: no fetch, read or second check.
    // But a statement needs one signature only, so a key that its party has just given up must not serve for another minute.
    let fetched = fetchedFor(facts, (url) => (facts.about ? undefined : this.keys.peek(keyKind, url)));
    let judgement = await judge(fetched);
    if (judgement.verdict === "accepted") return this.#file(record, facts, judgement, fetched, client);

    const keyless = await judge(new Map());
    if (keyless.verdict === "refused") return { result: "refused", judgement: keyless };
    // If the same bytes were accepted before, or the record was erased, it does not matter what has become of the keys.
    const first = await this.#onFile(facts);
    if (first && (first.address === facts.address || first.erasedAt)) return { result: "on_file", first };
    // No key could save such an offer, so it is neither fetched for nor parked.
    const unmet = first ? [] : offerRefusals(facts, new Date(), this.ownDomain);
    if (unmet.length > 0) return this.#refuse(record, fetched, unmet);

    let answers: Answers = new Map();
    for (const notBefore of facts.about ? [freshSince] : [0, freshSince]) {
      answers = await this.#fetch(facts, client, record.body.length, notBefore);
      fetched = fetchedFor(facts, (url) => answers.get(url));
      judgement = await judge(fetched);
      if (
        judgement.verdict !== "refused" ||
        [...fetched.values()].every((keys) => keys.fetchedAt >= freshSince)
      )
        break;
    }
    if (judgement.verdict === "accepted") return this.#file(record, facts, judgement, fetched, client);
    if (judgement.verdict === "refused") return { result: "refused", judgement };

    const keyUrl = facts.publishers.find(({ keyUrl }) => !fetched.has(keyUrl))?.keyUrl ?? "";
    const answer = answers.get(keyUrl);
    return { result: "unreachable", facts, keyUrl, cause: answer && !answer.keys ? answer.cause : GIVEN_UP };
  }

  /** A halted store may be out of date, so it says neither that a record is on file nor that it cannot be. */
  async #onFile({ identity, address }: RecordFacts): Promise<Filing | undefined> {
    const { custody, filings } = this.store;
    // An erasure that was typed into the journal may give only the address.
    const found = filings.byIdentity(identity).then((same) => same ?? filings.byAddress(address));
    return (await Promise.all([found, custody.requireNewest()]))[0];
  }

  /** If the request is evicted to make room, the keys that have not come yet are left out. */
  async #fetch({ kind, publishers }: RecordFacts, client: Client, bytes: number, notBefore: number) {
    const answers: Answers = new Map();
    const evicted = new AbortController();
    const wasEvicted = once(evicted.signal, "abort");
    const room = this.#awaitingKeys.reserve(
      bytes + REQUEST_OVERHEAD_BYTES,
      () => evicted.abort(),
      client.name,
    );
    const request = { client: client.name, notBefore, signal: evicted.signal };
    const ask = async (url: string) =>
      answers.set(url, await this.keys.get(formatOf(kind).keyDocument.kind, url, request));
    await Promise.race([wasEvicted, Promise.all(publishers.map(({ keyUrl }) => ask(keyUrl)))]);
    room.release();
    return new Map(answers);
  }

  async #file(
    record: Submitted,
    facts: RecordFacts,
    judgement: CheckedJudgement,
    fetched: Fetched,
    { tokenId }: Client,
  ): Promise<Outcome> {
    for (const keys of fetched.values()) keys.markUsed();
    const now = new Date();
    const place = await this.#placeOf(facts, judgement, fetched);
    let unmet = typeof place === "string" ? [place] : offerRefusals(facts, now, this.ownDomain);
    if (typeof place !== "string" && unmet.length === 0) {
      const filedAt = now.toISOString();
      const note = this.#noteOf(facts, judgement, fetched, filedAt);
      const entry = entryOf(Buffer.from(facts.address, "hex"), sha256(note));
      const { isNew, obstacles } = await this.#insert({ facts, filedAt, note, entry, tokenId, ...place });
      // Durable from here. If the answer is lost, the sender's next try finds this filing.
      if (isNew) return { result: "filed", facts, filedAt, judgement };
      unmet = obstacles;
    }
    // A record that is on file stays so, although its deadline has passed and its own filing holds its slots.
    const first = await this.#onFile(facts);
    if (first) return { result: "on_file", first };
    if (unmet.length === 0) throw new Error("A filing was neither inserted nor found.");
    return this.#refuse(record, fetched, unmet);
  }

  /** Whose feeds the record goes into, and for a statement, where in which chain. */
  async #placeOf(
    { kind, about, publishers }: RecordFacts,
    { keysUsed }: CheckedJudgement,
    fetched: Fetched,
  ): Promise<Pick<NewFiling, "readers" | "link"> | ConditionCode> {
    if (!about)
      return formatOf(kind).readBy === "address" ? {} : { readers: readersOf(publishers, keysUsed) };
    const served = new Map([...fetched].map(([url, { keys }]) => [url, keys]));
    return placeStatement(this.store, about, publishers, served);
  }

  #noteOf({ kind, address }: RecordFacts, { keysUsed }: CheckedJudgement, fetched: Fetched, filedAt: string) {
    // Buffer.from takes from a pool, where toUtf8 would allocate for each filing.
    return Buffer.from(
      writeFilingNote({
        kind,
        sha256: address,
        filed_at: filedAt,
        rules: VERIFIER_VERSION,
        keys: keysUsed.map(({ url, kid, publicKey }) => ({
          url,
          kid,
          public_key: publicKey,
          seen_at: fetched.get(url)?.seenAt ?? filedAt,
        })),
        salt: newSalt(),
      }),
    );
  }

  async #insert(filing: NewFiling) {
    const insertion = await this.store.newFilings.add(filing).catch((error) => {
      this.health.writeFailed(error);
      throw error;
    });
    if (insertion.isNew) this.health.writeSucceeded();
    return insertion;
  }

  /** The record is judged again with these reasons, so that its report has the same form as any other refusal's. */
  async #refuse(record: Submitted, fetched: Fetched, codes: ConditionCode[]): Promise<Outcome> {
    const { judgement } = await this.checker.forFiling(record, forChecking(fetched), codes.map(reasonFor));
    return { result: "refused", judgement };
  }
}
