// Parties in this process, on the domains of a test world's sandbox.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { openParty } from "../../src/agent/party.js";
import { randomHex } from "../../src/core/base/encoding.js";
import { canonicalJson } from "../../src/core/records/agreement/canonical.js";
import { forwardTo } from "../../src/sandbox/domains.js";
import { newAgent } from "../../src/sandbox/samples.js";
import { until } from "./waiting.js";
import { forTest } from "./world.js";

export const termsFor = (euros, more = {}) => ({
  what: "Translate a manual",
  disclosure_url: "https://seller.example/terms",
  currency: "EUR",
  amount_minor_units: Math.round(euros * 100),
  minor_unit_scale: 2,
  ...more,
});

export const priced = (amount, more = {}) => ({
  what: "Translate a manual",
  disclosure_url: "https://seller.example/terms",
  currency: "EUR",
  amount,
  ...more,
});

export const bundlesIn = (folder) => readdirSync(folder).filter((name) => name.endsWith(".bundle.json"));

/** A party on a new domain. `asked` collects what its `decide` is shown, and `restart` keeps its key and folder. */
export async function startParty(
  world,
  { now, background = false, answerSeconds, decide = () => true, ...given } = {},
) {
  const { domain, signer, folder } = {
    ...newAgent(`p${randomHex(4)}.example`),
    folder: join(world.folder, randomHex(4)),
    ...given,
  };
  const [asked, events] = [[], []];
  const options = {
    domain,
    signer,
    folder,
    server: world.url,
    recorder: "records.example",
    onEvent: (event) => events.push(event),
    decide: (proposal) => asked.push(proposal) && decide(proposal),
    ...given,
  };
  const { keyHost, environment } = world.sandbox;
  const party = await openParty(options, {
    environment,
    ca: keyHost.certificate,
    resolve: async () => [],
    now,
    background,
    // A test that asks for the background waits for it.
    tickSeconds: 0.05,
    answerSeconds,
  });
  const port = await party.listen(0);
  keyHost.routes.set(domain, forwardTo(port));
  return {
    ...party,
    signer,
    folder,
    port,
    asked,
    events,
    order: (other, terms = termsFor(480)) => ({ to: other.domain, role: "payer", terms }),
    /** Ends a call as soon as the other party has deferred its decision. */
    async untilDeferred(call) {
      const [impatient, before] = [new AbortController(), events.length];
      const result = call(impatient.signal);
      await until(() => events.slice(before).some(({ type }) => type === "deferred"));
      impatient.abort();
      return result;
    },
    async restart(changes = {}) {
      await party.close();
      return partyForTest(world, {
        now,
        background,
        answerSeconds,
        decide,
        ...given,
        domain,
        signer,
        folder,
        ...changes,
      });
    },
  };
}

export const partyForTest = (world, options) => forTest(startParty(world, options));

/** Stands in for a party's endpoint. `answer` gets each offer, and gives a record, a task's status, or nothing to drop the call. */
export function intercept(world, { domain }, answer) {
  const url = `https://${domain}/a2a`;
  world.sandbox.keyHost.routes.set(url, async (request, response, body) => {
    const { id, params } = JSON.parse(body);
    const given = await answer(params.message.parts[0].text);
    if (given === undefined) return void request.socket.destroy();
    const messageOf = (texts) => ({
      messageId: "m",
      role: "ROLE_AGENT",
      parts: texts.map((text) => ({ text })),
    });
    const result =
      typeof given === "string"
        ? { message: messageOf([given]) }
        : {
            task: {
              id: "t",
              contextId: "c",
              status: { state: "TASK_STATE_REJECTED", message: messageOf(given.rejected) },
            },
          };
    response.end(JSON.stringify({ jsonrpc: "2.0", id, result }));
  });
  const restore = () => void world.sandbox.keyHost.routes.delete(url);
  onTestFinished(restore);
  return restore;
}

/** A record with some members changed, and with no signature. */
export function edited(text, change) {
  const record = { ...JSON.parse(text), signatures: [] };
  change(record);
  return canonicalJson(record);
}

export const failureOf = (call) =>
  call.then(
    () => undefined,
    (error) => error,
  );
