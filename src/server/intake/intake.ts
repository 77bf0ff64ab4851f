import { fromHex, randomHex, toUtf8 } from "../../core/base/encoding.js";
import type { JsonReading } from "../../core/base/json.js";
import { sha256 } from "../../core/base/platform.js";
import { entryOf, writeFilingNote } from "../../core/records/filing-note.js";
import type { Judgement, Kind, ReadRecord, RecordFacts } from "../../core/records/format.js";
import { formatOf } from "../../core/records/kinds.js";
import { VERIFIER_VERSION } from "../../core/records/rules-version.js";
import type { Filing, Filings } from "../store/filings.js";
import type { KeyAnswer, KeyCache, Sighting } from "./key-cache.js";
import { MemoryBudget } from "./memory-budget.js";
import { fastSignatureCheck } from "./signature-check.js";

export type Outcome =
  | { result: "filed"; facts: RecordFacts; filedAt: string; judgement: Judgement }
  | { result: "on_file"; first: Filing }
  | { result: "refused"; judgement: Judgement }
  | { result: "unreachable"; facts: RecordFacts; keyUrl: string; cause: string };

/** A party may have just changed its key, so nothing is refused on a sighting older than this. */
const FRESH_MS = 1000;
export const MAX_BYTES_AWAITING_KEYS = 12 * 1024 * 1024;
/** What a request holds besides its body: a socket, headers, promises. */
export const REQUEST_OVERHEAD_BYTES = 8 * 1024;

type Answers = Map<string, KeyAnswer | undefined>;

const sightingsIn = (answers: Answers) =>
  new Map([...answers].filter((pair): pair is [string, Sighting] => pair[1]?.served !== undefined));

const keyUrlsOf = ({ publishers }: RecordFacts) => publishers.map(({ keyUrl }) => keyUrl);

const judge = (record: ReadRecord, sightings: Map<string, Sighting>) =>
  record.judge(
    sightings.size > 0 ? new Map([...sightings].map(([url, { served }]) => [url, served])) : undefined,
    {
      check: fastSignatureCheck,
    },
  );

export function readForFiling(kind: Kind, reading: JsonReading, recorderDomain?: string): ReadRecord {
  const now = new Date().toISOString();
  return formatOf(kind).read(reading, { filedAt: now, now, recorderDomain, isNewFiling: true });
}

export const refusalCodes = ({ refusals }: Judgement): string[] => [
  ...new Set(refusals.map(({ code }) => code)),
];

/** Checks a record, fetches its keys, checks it again and files it. POST and the retry job both come here. */
export class Intake {
  readonly #awaitingKeys = new MemoryBudget(MAX_BYTES_AWAITING_KEYS);

  constructor(
    private readonly filings: Filings,
    private readonly keys: KeyCache,
  ) {}

  async take(record: ReadRecord, client: string, bodyBytes: number): Promise<Outcome> {
    const { facts } = record;
    if (!facts) return { result: "refused", judgement: await judge(record, new Map()) };
    const keyUrls = keyUrlsOf(facts);

    // The common path: both keys are cached, so there is no fetch and no read before the insert.
    let sightings = sightingsIn(new Map(keyUrls.map((url) => [url, this.keys.peek(facts.kind, url)])));
    let judgement = await judge(record, sightings);
    if (judgement.verdict === "accepted") return this.#file(facts, judgement, sightings);

    const keyless = sightings.size === 0 ? judgement : await judge(record, new Map());
    if (keyless.verdict === "refused") return { result: "refused", judgement: keyless };
    // These very bytes were accepted once, whatever has become of the keys since.
    const first = await this.filings.byAddress(facts.address);
    if (first) return { result: "on_file", first };

    const freshSince = Date.now() - FRESH_MS;
    let answers: Answers = new Map();
    for (const notBefore of [0, freshSince]) {
      answers = await this.#fetch(facts, client, bodyBytes, notBefore);
      sightings = sightingsIn(answers);
      judgement = await judge(record, sightings);
      if (judgement.verdict !== "refused" || [...sightings.values()].every(({ at }) => at >= freshSince))
        break;
    }
    if (judgement.verdict === "accepted") return this.#file(facts, judgement, sightings);
    if (judgement.verdict === "refused") return { result: "refused", judgement };

    const keyUrl = keyUrls.find((url) => !sightings.has(url)) ?? "";
    const answer = answers.get(keyUrl);
    return {
      result: "unreachable",
      facts,
      keyUrl,
      cause: answer && !answer.served ? answer.cause : "it was slow while the service was busy",
    };
  }

  /** If the request is put out of the crowd, the keys that have not come yet are left out. */
  async #fetch(facts: RecordFacts, client: string, bodyBytes: number, notBefore: number): Promise<Answers> {
    const keyUrls = keyUrlsOf(facts);
    const answers: Answers = new Map();
    await new Promise<void>((done) => {
      const place = this.#awaitingKeys.join(bodyBytes + REQUEST_OVERHEAD_BYTES, done);
      const ask = async (url: string) =>
        answers.set(url, await this.keys.get(facts.kind, url, client, notBefore));
      void Promise.all(keyUrls.map(ask)).then(place.leave).then(done);
    });
    return new Map(keyUrls.map((url) => [url, answers.get(url)]));
  }

  async #file(facts: RecordFacts, judgement: Judgement, sightings: Map<string, Sighting>): Promise<Outcome> {
    const filedAt = new Date().toISOString();
    const note = toUtf8(
      writeFilingNote({
        kind: facts.kind,
        sha256: facts.address,
        filed_at: filedAt,
        rules: VERIFIER_VERSION,
        keys: judgement.keysUsed.map(({ url, kid, publicKey }) => ({
          url,
          kid,
          public_key: publicKey,
          seen_at: new Date(sightings.get(url)?.at ?? 0).toISOString(),
        })),
        salt: randomHex(16),
      }),
    );
    for (const sighting of sightings.values()) sighting.vouch();
    const isNew = await this.filings.add({
      ...facts,
      filedAt,
      note,
      entry: entryOf(fromHex(facts.address), sha256(note)),
    });
    // Durable from here. If the answer is lost, the sender's next try finds this filing.
    if (isNew) return { result: "filed", facts, filedAt, judgement };
    const first = await this.filings.byIdentity(facts.identity);
    if (!first) throw new Error("A filing was neither inserted nor found.");
    return { result: "on_file", first };
  }
}
