// Whole deals between two parties with limits, from `propose` to a verified bundle on both sides.
import { fork } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { join } from "node:path";
import { newEntry, type OfferEntry } from "../src/agent/ledger/entry.js";
import { Ledger } from "../src/agent/ledger/ledger.js";
import { randomHex } from "../src/core/base/encoding.js";
import { forwardTo } from "../src/sandbox/domains.js";
import { COMMAND_FILE } from "../src/sandbox/service-process.js";
import { ROOT } from "../test/support/examples.js";
import { medians } from "./medians.js";
import { RELEASE, releasedCommand, releasedFolder } from "./released.js";
import type { Rig } from "./rig.js";

const AT_ONCE = 256;
const DEALS = Number(process.env.DEALS ?? 2048);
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
  if (earlierDeals > 0) await fillLedger(folder, domain, earlierDeals);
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
  return { domain, ask, stop: () => child.send("stop") && once(child, "exit") };
}

async function measure(rig: Rig, { root = ROOT, command = COMMAND_FILE, count = DEALS, earlierDeals = 0 }) {
  // The service's usual minute between batches. A deal's later bundles cost about as much again, hours afterwards.
  const settings = { BATCH_SECONDS: "60", RECORDER_DOMAIN: "records.example" };
  return (await rig.deployment("postgresql", { command, settings })).running(["serve"], async (url) => {
    const [buyer, seller] = [
      await startParty(rig, root, url, earlierDeals),
      await startParty(rig, root, url, earlierDeals),
    ];
    const buy = (deals: number) => buyer.ask({ to: seller.domain, count: deals, atOnce: AT_ONCE });
    try {
      const before = [await buy(count / 8), await seller.ask({})];
      const started = performance.now();
      const after = [await buy(count), await seller.ask({})];
      const seconds = (performance.now() - started) / 1000;
      const done = Math.min(...after.map(({ filed }, index) => filed - before[index].filed));
      const cpuMs = after.reduce((sum, each, index) => sum + each.cpuMs - before[index].cpuMs, 0);
      if (after[0].errors.length > 0) console.error(after[0].errors[0]);
      return { "deals/s": done / seconds, "parties' ms each": cpuMs / done, failed: after[0].errors.length };
    } finally {
      await Promise.all([buyer.stop(), seller.stop()]);
    }
  });
}

export async function deals(rig: Rig): Promise<void> {
  await medians(`Whole deals, ${AT_ONCE} at once`, {
    "this version": () => measure(rig, {}),
    ...(EARLIER_DEALS > 0 && {
      [`after ${EARLIER_DEALS.toLocaleString("en")} deals`]: () =>
        measure(rig, { earlierDeals: EARLIER_DEALS }),
      [RELEASE.name]: () =>
        measure(rig, { root: releasedFolder(), command: releasedCommand(), count: AT_ONCE }),
    }),
  });
}
