import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { sha256 } from "../../core/base/platform.js";
import { entryOf, writeFilingNote } from "../../core/records/filing-note.js";
import { VERIFIER_VERSION } from "../../core/records/rules-version.js";
import type { HealthMonitor } from "../health-monitor.js";
import type { Filing } from "../store/filings.js";
import type { Store } from "../store/store.js";
import { Capacity } from "./capacity.js";
import type { Checked, CheckedFacts, CheckedJudgement } from "./check-messages.js";
import type { Checker, Submitted } from "./checker.js";
import type { Client } from "./clients.js";
import { type FetchedKeys, GIVEN_UP, type KeyAnswer, type KeyCache } from "./key-cache.js";

export type Outcome =
  | { result: "filed"; facts: CheckedFacts; filedAt: string; judgement: CheckedJudgement }
  | { result: "on_file"; first: Filing }
  | { result: "refused"; judgement: CheckedJudgement }
  | { result: "unreachable"; facts: CheckedFacts; keyUrl: string; cause: string };

/** A party may have just changed its key, so nothing is refused because of a key that was fetched longer ago than this. */
const FRESH_MS = 1000;
const SALT_BYTES = 16;
export const MAX_BYTES_AWAITING_KEYS = 12 * 1024 * 1024;
/** What a request holds besides its body: a socket, headers, promises. */
export const REQUEST_OVERHEAD_BYTES = 8 * 1024;

/** By key URL. */
type Answers = Map<string, KeyAnswer | undefined>;

/** The keys that are at hand, by key URL. */
type Fetched = Map<string, FetchedKeys>;

function fetchedFor({ publishers }: CheckedFacts, answerAt: (url: string) => KeyAnswer | undefined): Fetched {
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

const wasJudgedWith = ({ facts, fingerprints }: Checked, fetched: Fetched) =>
  facts?.publishers.every(({ keyUrl }, i) => fingerprints[i] === (fetched.get(keyUrl)?.fingerprint ?? null));

export const refusalCodes = ({ refusals }: CheckedJudgement): string[] => [
  ...new Set(refusals.map(({ code }) => code)),
];

/** Checks a record, fetches its keys, checks it again and files it. POST and the retry job both come here. */
export class Intake {
  readonly #awaitingKeys = new Capacity(MAX_BYTES_AWAITING_KEYS);
  #salts = Buffer.alloc(0);

  constructor(
    private readonly store: Store,
    private readonly checker: Checker,
    private readonly keys: KeyCache,
    private readonly health: HealthMonitor,
  ) {}

  /** `checked` is the record's check with the keys that a thread remembered. */
  async take(record: Submitted, checked: Checked, client: Client): Promise<Outcome> {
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

    // Usually the keys are cached and the thread remembered them, so the insert comes next: no fetch, read or second check.
    let fetched = fetchedFor(facts, (url) => this.keys.peek(facts.kind, url));
    let judgement = await judge(fetched);
    if (judgement.verdict === "accepted") return this.#file(facts, judgement, fetched, client);

    const keyless = await judge(new Map());
    if (keyless.verdict === "refused") return { result: "refused", judgement: keyless };
    // If the same bytes were accepted before, or the record was erased, it does not matter what has become of the keys.
    const first = await this.store.filings.byIdentity(facts.identity);
    if (first && (first.address === facts.address || first.erasedAt)) return { result: "on_file", first };

    const freshSince = performance.now() - FRESH_MS;
    let answers: Answers = new Map();
    for (const notBefore of [0, freshSince]) {
      answers = await this.#fetch(facts, client, record.body.length, notBefore);
      fetched = fetchedFor(facts, (url) => answers.get(url));
      judgement = await judge(fetched);
      if (
        judgement.verdict !== "refused" ||
        [...fetched.values()].every((keys) => keys.fetchedAt >= freshSince)
      )
        break;
    }
    if (judgement.verdict === "accepted") return this.#file(facts, judgement, fetched, client);
    if (judgement.verdict === "refused") return { result: "refused", judgement };

    const keyUrl = facts.publishers.find(({ keyUrl }) => !fetched.has(keyUrl))?.keyUrl ?? "";
    const answer = answers.get(keyUrl);
    return { result: "unreachable", facts, keyUrl, cause: answer && !answer.keys ? answer.cause : GIVEN_UP };
  }

  /** If the request is evicted to make room, the keys that have not come yet are left out. */
  async #fetch({ kind, publishers }: CheckedFacts, client: Client, bytes: number, notBefore: number) {
    const answers: Answers = new Map();
    const evicted = new AbortController();
    const wasEvicted = once(evicted.signal, "abort");
    const room = this.#awaitingKeys.reserve(
      bytes + REQUEST_OVERHEAD_BYTES,
      () => evicted.abort(),
      client.name,
    );
    const request = { client: client.name, notBefore, signal: evicted.signal };
    const ask = async (url: string) => answers.set(url, await this.keys.get(kind, url, request));
    await Promise.race([wasEvicted, Promise.all(publishers.map(({ keyUrl }) => ask(keyUrl)))]);
    room.release();
    return new Map(answers);
  }

  /** Random bytes cost by the call, not by the byte. */
  #newSalt(): string {
    if (this.#salts.length === 0) this.#salts = randomBytes(256 * SALT_BYTES);
    const salt = this.#salts.toString("hex", 0, SALT_BYTES);
    this.#salts = this.#salts.subarray(SALT_BYTES);
    return salt;
  }

  async #file(
    facts: CheckedFacts,
    judgement: CheckedJudgement,
    fetched: Fetched,
    { tokenId }: Client,
  ): Promise<Outcome> {
    const filedAt = new Date().toISOString();
    // Buffer.from takes from a pool, where toUtf8 and fromHex would allocate for each filing.
    const note = Buffer.from(
      writeFilingNote({
        kind: facts.kind,
        sha256: facts.address,
        filed_at: filedAt,
        rules: VERIFIER_VERSION,
        keys: judgement.keysUsed.map(({ url, kid, publicKey }) => ({
          url,
          kid,
          public_key: publicKey,
          seen_at: fetched.get(url)?.seenAt ?? filedAt,
        })),
        salt: this.#newSalt(),
      }),
    );
    for (const keys of fetched.values()) keys.markUsed();
    const entry = entryOf(Buffer.from(facts.address, "hex"), sha256(note));
    const isNew = await this.store.newFilings.add({ facts, filedAt, note, entry, tokenId }).catch((error) => {
      this.health.writeFailed(error);
      throw error;
    });
    if (isNew) this.health.writeSucceeded();
    // Durable from here. If the answer is lost, the sender's next try finds this filing.
    if (isNew) return { result: "filed", facts, filedAt, judgement };
    const first = await this.store.filings.byIdentity(facts.identity);
    if (!first) throw new Error("A filing was neither inserted nor found.");
    return { result: "on_file", first };
  }
}
