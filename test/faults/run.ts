// Files records while faults strike, then compares the log with every answer that was given.
import { deepStrictEqual, equal, ok } from "node:assert/strict";
import { createHash } from "node:crypto";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { sha256Hex } from "../../src/core/base/platform.js";
import { chirograph } from "../support/command.js";
import { call, tally } from "../support/http.js";
import { mixedRecords, recordMaker } from "../support/records.js";
import { query } from "../support/servers.js";
import { until } from "../support/waiting.js";
import { startCluster } from "./cluster.js";
import { faultsOf, REORGANISATION_DEPTH } from "./faults.js";
import { entriesAt, expectCleanLog, expectTrueProof, strayCheckpoints } from "./judge.js";
import { Receivers } from "./receivers.js";
import { startTraders } from "./traders.js";

const SENDERS = 32;
/** Two thirds of the records are sent in bulk, this many to a request. */
const BULK_LINES = 20;
/** A request that takes this long counts as a hang. */
const HANG_MS = 30_000;
/** `check` follows every record to its block. One record in this many is also followed as a user would. */
const PROOF_SAMPLE = 20;
const PINNED_FILE = "conduct of buyer.example";

/** The seed fixes the faults, their order and their delays. How the processes interleave is the machine's doing. */
function seededRandom(seed) {
  let drawn = 0;
  const next = () => createHash("sha256").update(`${seed} ${drawn++}`).digest().readUInt32BE() / 2 ** 32;
  return {
    pick: (items) => items[Math.floor(next() * items.length)],
    pause: (least, most) => sleep(least + next() * (most - least)),
    shuffled: (items) =>
      items
        .map((item) => [next(), item])
        .sort(([a], [b]) => a - b)
        .map(([, item]) => item),
  };
}

/** Without `faults`, each kind of fault strikes once. `deals` come on top of `records`, with three entries each. */
export async function runUnderFaults({
  records,
  deals = 0,
  faults,
  seed,
  nodeFlags = [],
  narrate = () => {},
}) {
  const cluster = await startCluster(nodeFlags);
  const run = new Run(cluster, narrate);
  try {
    await Promise.all(cluster.members.map(({ running }) => running.ready));
    run.traders = await startTraders(cluster);
    await run.watchingCheckpoints(async () => {
      await run.strike(records, deals, faults, seededRandom(seed));
      await run.settle();
    });
    return await run.judge();
  } finally {
    await run.traders?.close();
    await cluster.close();
  }
}

class Run {
  accepted = [];
  withFile = [];
  answers = [];
  struck = [];
  /** The text of every checkpoint that anyone was given. */
  served = new Set();
  #turn = 0;

  constructor(cluster, narrate) {
    Object.assign(this, { cluster, narrate, receivers: new Receivers(cluster.sandbox.keyHost) });
  }

  /** Tries each intake in turn, until one answers with something other than "try again". */
  async request(path, init) {
    for (const deadline = Date.now() + 4 * HANG_MS; Date.now() < deadline; await sleep(100)) {
      const { url } = this.cluster.intakes[this.#turn++ % 2];
      const answer = await call(url + path, { ...init, signal: AbortSignal.timeout(HANG_MS) }).catch(
        (error) => {
          if (error.name === "TimeoutError") throw error;
        },
      );
      const isParked = answer?.json?.status === "waiting_for_key";
      if (path === "/agreement") this.answers.push(isParked ? "parked" : (answer?.status ?? "no answer"));
      if (isParked || answer?.status < 300) return answer;
      ok(
        !answer || (answer.status === 503 && answer.headers.has("retry-after")),
        `${path} answered ${answer?.text}`,
      );
    }
    throw new Error("The service did not recover.");
  }

  /** A record is never sent again once it is acknowledged or parked, so one that is lost stays lost. */
  async file(text, headers) {
    const { json } = await this.request("/agreement", { method: "POST", body: text, headers });
    this.accepted.push(sha256Hex(text));
    if (json.bundle) this.served.add(json.bundle.log.checkpoint);
    return json;
  }

  /** Only the lines that were answered with "try again" are sent again. */
  async fileInBulk(texts) {
    for (let left = texts; left.length > 0; await sleep(left.length > 0 ? 100 : 0)) {
      const init = {
        method: "POST",
        body: left.join("\n"),
        headers: { "content-type": "application/x-ndjson" },
      };
      const lines = (await this.request("/agreements", init)).text
        .trimEnd()
        .split("\n")
        .map((line) => JSON.parse(line));
      equal(lines.length, left.length);
      left = left.filter((text, i) => {
        const { http_status: status, status: state, canonical_sha256: address } = lines[i];
        const isParked = state === "waiting_for_key";
        this.answers.push(isParked ? "parked" : status);
        if (status === 503 && !isParked) return true;
        ok((isParked || status < 300) && address === sha256Hex(text), JSON.stringify(lines[i]));
        this.accepted.push(address);
        return false;
      });
    }
  }

  /** The long way: with a wait for its bundle, a pinned file and a webhook. */
  async fileWithExtras(text) {
    const { status, canonical_sha256: address } = await this.file(text, { prefer: "wait=1" });
    if (status === "waiting_for_key") return;
    await this.request(`/agreement/${address}/pinned/${sha256Hex(PINNED_FILE)}`, {
      method: "PUT",
      body: PINNED_FILE,
    });
    this.withFile.push(address);
    await this.receivers.add("seller.example", address, async (url) => {
      const init = { method: "POST", body: JSON.stringify({ url }) };
      return (await this.request(`/agreement/${address}/subscriptions`, init)).json.secret;
    });
  }

  async watchingCheckpoints(work) {
    let isWatching = true;
    const watchers = this.cluster.intakes.flatMap(({ url }) =>
      ["checkpoint", "witnessed"].map(async (name) => {
        for (; isWatching; await sleep(200)) {
          const answer = await call(`${url}/log/${name}`).catch(() => {});
          if (answer?.status === 200) this.served.add(answer.text);
        }
      }),
    );
    await work().finally(() => {
      isWatching = false;
    });
    await Promise.all(watchers);
  }

  async strike(records, deals, count, random) {
    const { sandbox } = this.cluster;
    const faults = faultsOf(this.cluster, this.receivers, random);
    const total = count ?? Object.keys(faults).length;
    const agents = [sandbox.agent("buyer.example"), sandbox.agent("seller.example")];
    const make = mixedRecords(agents);
    // They take a second or more, so they run on into the next fault.
    const extras = [];
    for (let round = 0, deck = []; round < total; round++) {
      if (deck.length === 0) deck = random.shuffled(Object.keys(faults));
      const fault = deck.pop();
      this.struck.push(fault);
      this.narrate(`${round + 1}/${total} ${fault}`);
      const shareOf = (all) => Math.floor((all * (round + 1)) / total) - Math.floor((all * round) / total);
      const share = shareOf(records);
      const bulks = Math.floor((share * 2) / 3 / BULK_LINES);

      // One record a round is parked, with a host that comes back while the fault lasts.
      const unreachable = sandbox.agent(`party-${round}.example`);
      sandbox.keyHost.down.add(unreachable.domain);
      await this.file(recordMaker(agents[0], unreachable)());
      const orders = Array.from({ length: shareOf(deals) }, (_, i) => `order-${round}-${i}`);
      const dealing = orders.map(async (id) => this.accepted.push(...(await this.traders.deal(id))));
      extras.push(Promise.all([this.fileWithExtras(make()), ...dealing]));
      extras.at(-1).catch(() => {});
      await Promise.all([
        pLimit(SENDERS).map(Array(Math.max(0, share - 2 - bulks * BULK_LINES)), () => this.file(make())),
        pLimit(2).map(Array(bulks), () => this.fileInBulk(Array.from({ length: BULK_LINES }, make))),
        random.pause(0, Math.min(250, share)).then(() => {
          sandbox.keyHost.down.clear();
          return faults[fault]();
        }),
      ]);
      if (round % 5 === 4) await this.stopWatchingDeepBlocks();
      if (round % 20 === 19) await this.audit();
    }
    await Promise.all(extras);
  }

  /** Stands in for the two days after which a block is left alone. Here it is looked at every few seconds. */
  async stopWatchingDeepBlocks() {
    const deep = [...this.cluster.sandbox.chain.headers.values()].slice(-500, -REORGANISATION_DEPTH);
    const statement =
      "update branches set next_try_at = null where header = any($1) and next_try_at is not null";
    await until(() => query(this.cluster.postgres.url, statement, [deep.map(({ hex }) => hex)]));
  }

  async audit(...flags) {
    const { intakes, folder } = this.cluster;
    const state = join(folder, "audit.json");
    const result = await chirograph(["audit", intakes[0].url, "--state", state, "--json", ...flags]);
    equal(result.status, 0, result.stderr);
    return result.json;
  }

  async settle() {
    this.narrate("waiting for every record to be anchored, witnessed and announced");
    const { postgres, sandbox } = this.cluster;
    const unfinished = `select (select count(*) from unsealed) as unsealed, (select count(*) from parked) as parked,
      (select max(index) + 1 from log_entries) - (select max(size) from batches) as unstamped,
      (select max(index) + 1 from log_entries) - (select max(size) from witnessed) as unwitnessed,
      (select count(*) from proofs where not anchored) as unanchored,
      (select count(*) from branches where header <> all($1)) as replaced`;
    await until(
      async () => {
        const [counts] = await query(postgres.url, unfinished, [
          [...sandbox.chain.headers.values()].map(({ hex }) => hex),
        ]);
        deepStrictEqual(
          Object.entries(counts).filter(([, count]) => count !== "0"),
          [],
        );
        deepStrictEqual(this.receivers.unanswered(), []);
        return true;
      },
      "the backlog to empty",
      240,
    );
  }

  async judge() {
    const { environment, postgres, intakes, members, sandbox, witnesses, policyFile } = this.cluster;
    const { accepted, served } = this;
    this.narrate("checking every record, and following a proof from each batch to its block");
    const stored = await query(
      postgres.url,
      `select encode(address, 'hex') as address,
        kind = 'agreement' and (index % ${PROOF_SAMPLE} = 0 or first_index is not null) as is_sampled
      from filings join log_entries on filing_id = id left join batches on first_index = index`,
    );
    const inLog = new Set(stored.map(({ address }) => address));
    deepStrictEqual(
      accepted.filter((address) => !inLog.has(address)),
      [],
    );
    const [{ json: check }] = await Promise.all([
      chirograph(["check", "--online", "--json"], { env: environment }),
      pLimit(SENDERS).map(
        stored.filter((row) => row.is_sampled),
        async ({ address }) =>
          expectTrueProof(
            address,
            (await this.request(`/agreement/${address}.json.ots`)).bytes,
            sandbox.chain,
          ),
      ),
    ]);
    this.narrate("comparing every checkpoint that was served with the final log");
    const entries = await entriesAt(intakes[0].url);
    deepStrictEqual(
      [
        check.faults,
        check.blocks.unchecked,
        check.filings,
        entries.length,
        (await this.audit("--policy", policyFile)).size,
      ],
      [[], 0, accepted.length, accepted.length, accepted.length],
    );

    for (const { seen } of witnesses) for (const { text } of seen.values()) served.add(text);
    deepStrictEqual(strayCheckpoints(served, entries), []);
    for (const address of this.withFile)
      equal((await this.request(`/agreement/${address}/pinned/${sha256Hex(PINNED_FILE)}`)).text, PINNED_FILE);
    for (const { running } of members) expectCleanLog(running);
    return {
      records: new Set(accepted).size,
      deals: await this.traders.judge((await this.request("/agreement")).json.log_key),
      entries: entries.length,
      batches: check.batches,
      checkpoints: served.size,
      webhooks: this.receivers.count,
      faults: tally(this.struck),
      answers: tally(this.answers),
    };
  }
}
