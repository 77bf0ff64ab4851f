// What a record's page says about the evidence that the service holds, as that changes.
import { expect, test } from "vitest";
import { sha256Hex } from "../../../src/core/base/platform.js";
import { draftAgreement } from "../../../src/core/records/agreement/draft.js";
import { sampleDescription, signedByBoth } from "../../../src/sandbox/samples.js";
import { eraseRecord } from "../../../src/server/operator/erase.js";
import { readSettings } from "../../../src/server/settings.js";
import { startMeasuringWorld } from "../../agent/profile/measuring-world.js";
import { call } from "../../support/http.js";
import { visit } from "../../support/pages.js";
import { partyForTest } from "../../support/parties.js";
import { witnessesForTest } from "../../support/witnesses.js";
import { forTest, worldForTest } from "../../support/world.js";

test("lists the pinned files, and links to those that are held", async () => {
  const world = await worldForTest({ workers: false });
  const card = '{"name":"Buyer"}';
  const description = sampleDescription(world.buyer, world.seller);
  description.parties[0].agent_card_sha256 = sha256Hex(card);
  const address = await world.file(
    await signedByBoth(draftAgreement(description), world.buyer, world.seller),
  );
  await world.anchorAll();
  const { url } = await world.statusOf(address);
  expect((await visit(url)).text.match(/ not held /g)).toHaveLength(4);

  await call(`${url}/pinned/${sha256Hex(card)}`, { method: "PUT", body: card });
  const { text, markup } = await visit(url);
  expect(text).toContain(`The agent card pinned by buyer.example ${sha256Hex(card)} held Download`);
  expect(text.match(/ not held /g)).toHaveLength(3);
  const download = (name) => call(world.url + new RegExp(`href="([^"]+)"[^>]*>${name}<`).exec(markup)[1]);
  expect((await download("Download")).text).toBe(card);
  expect((await download("The bundle")).json.pinned).toEqual({ [sha256Hex(card)]: btoa(card) });
});

test("reads out the walks that the parties presented", async () => {
  const world = await forTest(startMeasuringWorld());
  const [buyer, seller] = [await partyForTest(world), await partyForTest(world)];
  const { deal } = await buyer.propose({ ...buyer.order(seller), publication: "public" });
  const { text } = await visit(`${world.url}/agreement/${deal.address}`);
  for (const { domain } of [buyer, seller])
    expect(text).toMatch(
      new RegExp(
        `The walk that ${domain} presented The record says that records.example walked ${domain} .*? It is about this party. .*? Its signature holds`,
      ),
    );
});

test("names the witnesses that cosigned, and when", async () => {
  const world = await worldForTest({ workers: false, env: (await witnessesForTest()).env });
  const url = `${world.url}/agreement/${await world.file(await world.agreement())}`;
  await world.work("witness", "seal", "witness");
  const { witnessed } = (await call(`${url}.bundle.json`)).json;
  const [, ...names] = [...witnessed.checkpoint.matchAll(/^— (\S+) /gm)].map(([, name]) => name);
  const { text } = await visit(url);
  expect(names.length).toBeGreaterThan(1);
  for (const name of names) expect(text).toMatch(new RegExp(`${name}, on \\d+ \\w+ 20\\d\\d, [\\d:]+ UTC`));
});

test("shows nothing of an erased record but the date and the reason", async () => {
  const world = await worldForTest({ workers: false });
  const address = await world.file(await world.agreement({ publication: "public" }));
  await world.anchorAll();
  const { url } = await world.statusOf(address);
  await eraseRecord(readSettings(world.environment), address, "Order <7>");
  const erased = await visit(`${world.url}/records?q=${address}`);
  expect([erased.url, erased.status]).toEqual([url, 410]);
  expect(erased.text).toMatch(/This record was erased.*20\d\d.*Order <7>/);
  for (const { markup } of [erased, await visit(world.url), await visit(`${world.url}/records`)])
    expect(markup).not.toMatch(/buyer\.example|Translate/);
});
