// Two real parties that haggle, agree and make statements while faults strike. Each call is repeated until it succeeds.
import { deepStrictEqual, equal } from "node:assert/strict";
import { join } from "node:path";
import { openParty } from "../../src/agent/party.js";
import { forwardTo } from "../../src/sandbox/domains.js";
import { newAgent } from "../../src/sandbox/samples.js";
import { verify } from "../../src/verify/index.js";
import { until } from "../support/waiting.js";

const PATIENCE_SECONDS = 240;
const TERMS = { what: "Print a poster", disclosure_url: "https://printer.example/terms", currency: "EUR" };

export async function startTraders({ sandbox, folder, intakes }) {
  const alarms = [];
  const open = async (domain, role, { url }, decide) => {
    const options = {
      domain,
      signer: newAgent(domain).signer,
      folder: join(folder, domain),
      server: url,
      recorder: "records.example",
      // Each step back of the database's clock leaves the feed's promise another hour ahead of it.
      fileWithin: 7 * 86_400,
      limits: {
        counterparties: "any",
        roles: [role],
        currencies: { EUR: { each: "10", per_day: "1000000" } },
      },
      onEvent: (event) => event.type === "unknown_filing" && alarms.push(event),
      decide,
    };
    const { keyHost, environment } = sandbox;
    const party = await openParty(options, { environment, ca: keyHost.certificate, resolve: async () => [] });
    keyHost.routes.set(domain, forwardTo(await party.listen(0)));
    return party;
  };
  const buyer = await open("gallery.example", "payer", intakes[0]);
  const seller = await open(
    "printer.example",
    "payee",
    intakes[1],
    ({ price }) => price.amount === "10.00" || { counter: { amount: "10.00" } },
  );
  const persistently = (call) => until(call, String(call), PATIENCE_SECONDS);
  const orders = [];

  return {
    /** Gives the addresses of the agreement and of its two statements. */
    async deal(id) {
      orders.push(id);
      const order = { id, to: seller.domain, role: "payer", terms: { ...TERMS, amount: "8.00" } };
      const counter = await persistently(() =>
        buyer.propose(order).catch((error) => error.counter ?? Promise.reject(error)),
      );
      const { deal } = await persistently(() => buyer.accept(counter.signing_sha256));
      const payment = { protocol: "sepa", reference: id };
      const statements = await Promise.all([
        persistently(() => buyer.state(id, { type: "paid", payment })),
        persistently(() => seller.state(deal.signing_sha256, { type: "delivered" })),
      ]);
      return [deal, ...statements].map(({ address }) => address);
    },

    /** Both ledgers hold each order once, at its price, and its deal file verifies. */
    async judge(logKey) {
      for (const party of [buyer, seller]) {
        await party.sync();
        const deals = await party.deals();
        deepStrictEqual(
          deals.map(({ state, price, statements }) => [state, price.amount, statements.length]),
          orders.map(() => ["agreed", "10.00", 2]),
        );
      }
      for (const id of orders) {
        const { checks } = await verify((await buyer.exportDeal(id)).text, { logKey });
        for (const name of ["signatures", "log", "domains", "deal"]) equal(checks[name].result, "ok", name);
      }
      deepStrictEqual(alarms, []);
      return orders.length;
    },

    close: () => Promise.all([buyer.close(), seller.close()]),
  };
}
