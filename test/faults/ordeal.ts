// Files records while faults strike, then holds the log against every answer that was given.
import { deepStrictEqual, equal, ok } from "node:assert/strict";
import { createHash } from "node:crypto";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { toHex } from "../../src/core/base/encoding.js";
import { sha256Hex } from "../../src/core/base/platform.js";
import { decodeProof } from "../../src/core/ots/codec.js";
import { bitcoinClaimsOf } from "../../src/core/ots/timestamp.js";
import { chirograph } from "../support/command.js";
import { call, tally } from "../support/http.js";
import { mixedRecords, recordMaker } from "../support/records.js";
import { query } from "../support/servers.js";
import { until } from "../support/waiting.js";
import { faultsOf, startCluster } from "./cluster.js";

const SENDERS = 32;
/** A request that takes this long counts as a hang. */
const HANG_MS = 30_000;

/** The seed fixes the faults, their order and their delays. How the processes interleave is the machine's doing. */
function chance(seed) {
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

export async function runOrdeal({ records, faults: faultCount, seed, narrate = () => {} }) {
  const cluster = await startCluster();
  try {
    await Promise.all(cluster.members.map(({ running }) => running.ready));
    return await suffer(cluster, { records, faultCount, seed, narrate });
  } finally {
    await cluster.close();
  }
}

async function suffer(cluster, { records, faultCount, seed, narrate }) {
  const { sandbox, intakes, environment, folder } = cluster;
  const random = chance(seed);
  const faults = faultsOf(cluster, random);
  const agents = [sandbox.agent("buyer.example"), sandbox.agent("seller.example")];
  const make = mixedRecords(agents);
  const [accepted, answers, struck] = [[], [], []];
  let turn = 0;

  /** Never sent again once acknowledged or parked, so a record that is lost stays lost. */
  async function send(text) {
    for (const deadline = Date.now() + 4 * HANG_MS; Date.now() < deadline; await sleep(100)) {
      const answer = await call(`${intakes[turn++ % 2].url}/agreement`, {
        method: "POST",
        body: text,
        signal: AbortSignal.timeout(HANG_MS),
      }).catch((error) => {
        if (error.name === "TimeoutError") throw error;
      });
      const isParked = answer?.json.status === "waiting_for_key";
      answers.push(isParked ? "parked" : (answer?.status ?? "no answer"));
      if (isParked || answer?.status === 201 || answer?.status === 200) return accepted.push(sha256Hex(text));
      ok(
        !answer || (answer.status === 503 && answer.headers.has("retry-after")),
        `Unexpected answer: ${answer?.text}`,
      );
    }
    throw new Error("The service did not recover.");
  }
  const audit = async () => {
    const result = await chirograph([
      "audit",
      intakes[0].url,
      "--state",
      join(folder, "audit.json"),
      "--json",
    ]);
    equal(result.status, 0, result.stderr);
    return result.json;
  };

  const total = faultCount ?? Object.keys(faults).length;
  for (let round = 0, deck = []; round < total; round++) {
    if (deck.length === 0) deck = random.shuffled(Object.keys(faults));
    struck.push(deck.pop());
    narrate(`${round + 1}/${total} ${struck.at(-1)}`);
    // One record a round is parked, with a host that comes back while the fault lasts.
    const away = sandbox.agent(`away-${round}.example`);
    sandbox.keyHost.down.add(away.domain);
    await send(recordMaker(agents[0], away)());
    const load = pLimit(SENDERS).map(Array(Math.ceil(records / total) - 1), () => send(make()));
    const fault = random.pause(0, Math.min(250, records / total)).then(() => {
      sandbox.keyHost.down.clear();
      return faults[struck.at(-1)]();
    });
    await Promise.all([load, fault]);
    if (round % 10 === 9) await audit();
  }

  narrate("waiting for every record to be anchored");
  const unfinished = `select (select count(*) from unsealed) + (select count(*) from parked) + (select count(*) from proofs where not anchored)
    + (select max(index) + 1 from log_entries) - (select max(size) from batches) as count`;
  await until(
    async () => (await query(environment.DATABASE_URL, unfinished))[0].count === "0",
    "the backlog to empty",
    180,
  );

  narrate("checking, auditing, and following every record's proof to its block");
  const check = await chirograph(["check", "--json"], { env: environment });
  deepStrictEqual(
    [check.json.faults, check.json.filings, check.json.entries, (await audit()).size],
    [[], accepted.length, accepted.length, accepted.length],
  );
  await pLimit(SENDERS).map(accepted, async (address) => {
    const { timestamp } = decodeProof(
      (await call(`${intakes[turn++ % 2].url}/agreement/${address}.json.ots`)).bytes,
    );
    const claims = bitcoinClaimsOf(timestamp);
    ok(toHex(timestamp.message) === address && claims.length > 0, `${address} has no anchored proof`);
    for (const { height, message } of claims)
      equal(toHex(message), toHex(sandbox.chain.headers.get(height).merkleRoot));
  });
  for (const { running } of cluster.members) {
    equal(running.child.exitCode, null, `A process died by itself: ${running.output.slice(-20).join("\n")}`);
    // Every line is JSON, and none holds anything of a record.
    for (const line of running.output)
      ok(line.startsWith('{"level"') && !/"level":"error"|\.example|Translate/.test(line), line);
  }
  return {
    records: new Set(accepted).size,
    entries: check.json.entries,
    batches: check.json.batches,
    faults: tally(struck),
    answers: tally(answers),
  };
}
