import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { saveEvidence } from "../../src/auditor/evidence-folder.js";
import { ChirographClient, saveBundle, verifyBundle } from "../../src/index.js";
import { example } from "../support/examples.js";
import { folderForTest, worldForTest } from "../support/world.js";

test("a bundle is served and saved in ASCII, and the saved one verifies", async () => {
  const world = await worldForTest();
  const client = new ChirographClient(world.url);
  const terms = { what: "Übersetzung für 480 € 🌳" };
  const evidence = await client.record(await world.agreement({ terms }));
  const { files } = await saveEvidence(
    { ...evidence, bundle: JSON.stringify(JSON.parse(evidence.bundle)) },
    folderForTest(),
  );
  const [served, saved] = [
    (await world.get(`/agreement/${evidence.address}.bundle.json`)).bytes,
    readFileSync(files.bundle),
  ];
  for (const bytes of [Buffer.from(evidence.bundle), served, saved])
    expect(bytes.every((byte) => byte < 0x7f)).toBe(true);
  expect(JSON.parse(saved).record).toContain(terms.what);
  expect((await verifyBundle(saved, { logKey: world.logKey })).checks.log.result).toBe("ok");
});

test("a folder never loses a block, a proof, cosignatures or an earlier filing", async () => {
  const folder = folderForTest();
  const text = example("agreement/agreement.bundle.json");
  const anchored = JSON.parse(text);
  const { sha256: address } = JSON.parse(anchored.note);
  const save = (changes) => saveBundle(folder, address, JSON.stringify({ ...anchored, ...changes }));
  await save({ ots: anchored.ots, bitcoin: null });
  await expect(save({ ots: null, bitcoin: null })).rejects.toThrow("already holds a proof");
  const witnessed = { checkpoint: anchored.log.checkpoint, inclusion: anchored.log.inclusion };
  await save({ witnessed });
  expect(JSON.parse(readFileSync(await save({}))).witnessed).toEqual(witnessed);
  await expect(save({ bitcoin: null })).rejects.toThrow("already names a block");
  expect(readdirSync(folder).length).toBe(1);

  await save({ log: { ...anchored.log, index: 99 } });
  const indexes = readdirSync(folder).map((name) => JSON.parse(readFileSync(join(folder, name))).log.index);
  expect(indexes).toEqual([99, anchored.log.index]);
});
