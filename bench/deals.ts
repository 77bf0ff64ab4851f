// Whole deals between two parties with limits, from `propose` to a verified bundle on both sides.
import { fork } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { cpSync, existsSync } from "node:fs";
import { join } from "node:path";
import { newEntry, type OfferEntry } from "../src/agent/ledger/entry.js";
import { Ledger } from "../src/agent/ledger/ledger.js";
import { randomHex } from "../src/core/base/encoding.js";
import { flush } from "../src/disk/durable.js";
import { forwardTo } from "../src/sandbox/domains.js";
import { COMMAND_FILE } from "../src/sandbox/service-process.js";
import { ROOT } from "../test/support/examples.js";
import { medians } from "./medians.js";
import { RELEASE, releasedCommand, releasedFolder } from "./released.js";
import { processorTime, type Rig } from "./rig.js";

const AT_ONCE = 256;
/** For how long new deals are begun. Those in flight are then finished, and count too. */
const SECONDS = Number(process.env.DEAL_SECONDS ?? 30);
const EARLIER_DEALS = Number(process.env.EARLIER_DEALS ?? 100_000);
const limits = {
  counterparties: "any",
  roles: ["payer", "payee"],
  currencies: { EUR: { each: "10", per_day: "1000000" } },
};

/** Made-up deals of the usual size, filed over the last year. Only the ledger knows of them. */
async function fillLedger(folder: string, domain: string, count: number): Promise<void> {
  const ledger = await Ledger.open(folder, domain, undefined);
  for (let from = 0; from < count; from += 5000) {
    await ledger.transaction(async (books) => {
      for (let index = from; index < Math.min(from + 5000, count); index++) {
        const identity = { agreementId: randomHex(16), openedBy: domain, counterparty: "earlier.example" };
        const at = new Date(Date.now() - (index % 365) * 86_400_000).toISOString();
        const price = { currency: "EUR", amount: "1.00" };
        const offer = {
          ...identity,
          hash: randomHex(32),
          record: "x".repeat(2800),
          price,
          at,
          isSigned: true,
          role: "payer",
          replaces: null,
        };
        const filed = { ...offer, filed: { address: randomHex(32), at } } as unknown as OfferEntry;
        await books.save({ ...newEntry(identity), offers: [filed] });
      }
    });
  }
  await ledger.close();
}

async function startParty(rig: Rig, root: string, server: string, earlierDeals: number) {
  const [domain, folder] = [`p${randomHex(4)}.example`, join(rig.folder, randomHex(4))];
  if (earlierDeals > 0) {
    const filled = join(rig.folder, "earlier-deals");
    if (!existsSync(filled)) await fillLedger(filled, "filled.example", earlierDeals);
    cpSync(join(filled, "filled.example"), join(folder, domain), { recursive: true });
    // Otherwise the first commit of the measurement would wait for the whole copy to reach the disk.
    await flush(join(folder, domain, "ledger.sqlite"));
  }
  const child = fork(join(ROOT, "bench/deal-party.mjs"), {
    execArgv: process.env.PARTY_NODE_OPTIONS?.split(" ") ?? [],
    env: { ...process.env, ...rig.sandbox.environment },
  });
  const ask = async (message: object) => {
    child.send(message);
    return (await once(child, "message"))[0];
  };
  await once(child, "message");
  const pem = generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" });
  const port = await ask({ root, pem, domain, folder, server, recorder: "records.example", limits });
  rig.sandbox.keyHost.routes.set(domain, forwardTo(port));
  return { domain, pid: child.pid ?? 0, ask, stop: () => child.send("stop") && once(child, "exit") };
}

/** Of those that are running. */
const processorTimes = (pids: number[]) =>
  new Map(pids.map((pid) => [pid, processorTime(pid) ?? 0] as const).filter(([, time]) => time > 0));

async function measure(rig: Rig, { root = ROOT, command = COMMAND_FILE, earlierDeals = 0 }) {
  // The service's usual minute between batches. A deal's later bundles cost about as much again, hours afterwards.
  const settings = { BATCH_SECONDS: "60", RECORDER_DOMAIN: "records.example" };
  const deployment = await rig.deployment("postgresql", { command, settings });
  return deployment.running(["serve"], async (url, servicePid) => {
    const [buyer, seller] = [
      await startParty(rig, root, url, earlierDeals),
      await startParty(rig, root, url, earlierDeals),
    ];
    async function buy(seconds: number, atOnce: number) {
      const { errors, filed } = await buyer.ask({ to: seller.domain, seconds, atOnce });
      const [at, sold] = [performance.now(), await seller.ask({})];
      const processes = {
        buyer: [buyer.pid],
        seller: [seller.pid],
        service: [servicePid],
        PostgreSQL: (
          await deployment.query("select pid from pg_stat_activity where pid <> pg_backend_pid()")
        ).map(({ pid }) => pid),
        "TLS front": [process.pid],
      };
      const times = processorTimes(Object.values(processes).flat());
      return { errors, at, filed: Math.min(filed, sold.filed), processes, times };
    }
    try {
      const before = await buy(SECONDS / 2, AT_ONCE);
      const after = await buy(SECONDS, AT_ONCE);
      const done = after.filed - before.filed;
      const errors = [...before.errors, ...after.errors];
      if (errors.length > 0) console.error(errors[0]);
      const spent = (pid: number) => Math.max(0, (after.times.get(pid) ?? 0) - (before.times.get(pid) ?? 0));
      const costs = Object.entries(after.times.size > 0 ? after.processes : {}).map(([name, pids]) => [
        `${name} ms`,
        pids.reduce((sum: number, pid: number) => sum + spent(pid), 0) / done,
      ]);
      const rate = done / ((after.at - before.at) / 1000);
      return { "deals/s": rate, failed: errors.length, ...Object.fromEntries(costs) };
    } finally {
      await Promise.all([buyer.stop(), seller.stop()]);
    }
  });
}

/** ARMS=fresh,full,release picks among the three. */
export async function deals(rig: Rig): Promise<void> {
  const arms = (process.env.ARMS ?? "fresh,full,release").split(",");
  await medians(`Whole deals, ${AT_ONCE} at once, with each process's processor time a deal`, {
    ...(arms.includes("fresh") && { "this version": () => measure(rig, {}) }),
    ...(arms.includes("full") && {
      [`after ${EARLIER_DEALS.toLocaleString("en")} deals`]: () =>
        measure(rig, { earlierDeals: EARLIER_DEALS }),
    }),
    ...(arms.includes("release") && {
      [RELEASE.name]: () => measure(rig, { root: releasedFolder(), command: releasedCommand() }),
    }),
  });
}
