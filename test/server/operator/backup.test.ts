import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { afterAll, beforeAll, expect, test } from "vitest";
import { issueReceipt } from "../../../src/index.js";
import { sampleAgreement, sampleReceipt } from "../../../src/sandbox/samples.js";
import { COMMAND_FILE } from "../../../src/sandbox/service-process.js";
import { backUp } from "../../../src/server/operator/backup.js";
import { readPages } from "../../../src/server/operator/backup-file.js";
import { eraseRecord } from "../../../src/server/operator/erase.js";
import { restore, verifyBackup } from "../../../src/server/operator/restore.js";
import { readSettings } from "../../../src/server/settings.js";
import { run } from "../../support/command.js";

import { recordMaker } from "../../support/records.js";
import { contentOf } from "../../support/tables.js";
import { BACKENDS, siteForTest, startWorld } from "../../support/world.js";

let world;
let file;

// A log with something at every stage.
beforeAll(async () => {
  world = await startWorld({ workers: false });
  const { sandbox } = world;
  const [merchant, away] = [sandbox.merchant("shop.example"), sandbox.agent("away.example")];
  const make = recordMaker(world.buyer, world.seller, { publication: "public" });
  const [erased] = await Promise.all(Array.from({ length: 70 }, () => world.file(make())));
  await world.post(await issueReceipt(sampleReceipt(merchant), merchant), "/receipt");
  await world.anchorAll();
  await eraseRecord(readSettings(world.environment), erased, 'Order "7" \\ of the court');
  await world.file(make());
  sandbox.keyHost.down.add(away.domain);
  await world.post(await sampleAgreement(world.buyer, away));
  file = join(world.folder, "backup");
  expect(await backUp(readSettings(world.environment), file)).toMatchObject({ filings: 72 });
});
afterAll(() => world.close());

test.each(BACKENDS)("a backup restores on %s row for row, and only into an empty store", async (backend) => {
  const site = await siteForTest({ backend });
  const settings = readSettings(site.environment);
  expect(await restore(settings, file)).toMatchObject({ filings: 72, erasures: 1, entries: 71, faults: [] });
  const { custody, custody_mark, ...content } = await contentOf(world.environment);
  expect(await contentOf(site.environment)).toEqual({ ...content, custody: [] });
  await expect(restore(settings, file)).rejects.toThrow("not empty");
});

test("a backup can go to standard output, and restore says what is unknown and what to do", async () => {
  const [site, piped] = [await siteForTest(), join(world.folder, "piped")];
  const script = ['"$0" "$1" backup - > "$2"', process.execPath, COMMAND_FILE, piped];
  expect(await run("/bin/sh", ["-c", ...script], { env: world.environment, cwd: site.folder })).toMatchObject(
    {
      status: 0,
      stderr: expect.stringContaining("72 filings to standard output"),
    },
  );
  expect(existsSync(join(site.folder, "-"))).toBe(false);
  expect(await site.command(["restore", piped])).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(
      /no journal.* since 20\d\d.* are unknown.*0 faults.*log continue --yes.*Put the log key/s,
    ),
  });
});

test("a backup is private, replaces an earlier one, and replaces nothing else", async () => {
  const key = join(world.environment.DATA_DIR, "log-key.pem");
  const settings = readSettings(world.environment);
  await expect(backUp(settings, key)).rejects.toThrow("left alone");
  expect(readFileSync(key, "utf8")).toContain("PRIVATE KEY");
  await backUp(settings, file);
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(readdirSync(world.folder).filter((name) => name.startsWith("backup"))).toEqual(["backup"]);
});

test("every kind of damage is refused, with its cause", async () => {
  const bytes = readFileSync(file);
  const lines = gunzipSync(bytes)
    .toString()
    .split(/(?<=\n)/);
  const places = Array.from({ length: 20 }, (_, i) => Math.floor(10 + ((bytes.length - 11) * i) / 19));
  const cases = [
    ...places.map((at) => [bytes.subarray(0, at), /cut short/]),
    // One changed bit can give another spelling of the same text, but a run of zeros cannot.
    ...places.map((at) => [Buffer.from(bytes).fill(0, at - 7, at + 1), /damaged|cut short/]),
    [Buffer.concat([bytes, Buffer.from("more")]), /damaged/],
    [Buffer.concat([bytes, bytes]), /damaged/],
    [gzipSync(lines.slice(0, -1).join("")), /cut short/],
    [gzipSync(lines.toSpliced(2, 1).join("")), /damaged/],
    ["", /cut short|not a backup/],
    ["PGDMP, or any other file", /not a backup/],
    [resealed(lines, (text) => text.replace("001-filings", "999-future")), /newer release/],
    [resealed(lines, (text) => text.replace("\nfilings ", "\npg_authid ")), /not one of Chirograph's/],
  ];
  const damaged = join(world.folder, "damaged");
  for (const [content, why] of cases) {
    writeFileSync(damaged, content);
    await expect(verifyBackup(damaged, () => {})).rejects.toThrow(why);
  }
  const DATA_DIR = join(world.folder, "new");
  await expect(restore(readSettings({ DATA_DIR }), damaged)).rejects.toThrow("not one of Chirograph's");
  expect(existsSync(DATA_DIR)).toBe(false);
});

test("the pinned files that release 0.2.0 put on one line are read one at a time", async () => {
  const rows = ["01", "02", "03"].map((byte) => `{"sha256": "\\\\x${byte}", "content": "\\\\x${byte}"}`);
  const path = join(world.folder, "one-line");
  writeFileSync(
    path,
    resealed([`pinned_files [${rows.join()}]\n`, "end"], (text) => text),
  );
  const pages = [];
  for await (const page of readPages(path, () => {})) pages.push(page.rows);
  expect(pages).toEqual(rows.map((row) => `[${row}]`));
});

/** An edited backup, with the right hash at its end. */
function resealed(lines, edit) {
  const text = edit(lines.slice(0, -1).join(""));
  return gzipSync(`${text}end "${createHash("sha256").update(text).digest("hex")}"\n`);
}

test("a load that fails halfway leaves the store empty, and the check after a load finds a bad row", async () => {
  const site = await siteForTest();
  const lines = gunzipSync(readFileSync(file))
    .toString()
    .split(/(?<=\n)/);
  const restoreEdited = (edit) => {
    writeFileSync(join(site.folder, "edited"), resealed(lines, edit));
    return restore(readSettings(site.environment), join(site.folder, "edited"));
  };
  await expect(restoreEdited((text) => text.replace('"index": 70', '"index": 69'))).rejects.toThrow(
    "duplicate key",
  );
  await expect(contentOf(site.environment)).rejects.toThrow("There is no log");
  expect((await restoreEdited((text) => text.replace('"party_a": "', '"party_a": "x'))).faults).toMatchObject(
    [{ why: expect.stringContaining("parties does not follow") }],
  );
});

test("a backup of release 0.2.0, whose header does not name its log, is kept from another log too", async () => {
  const lines = gunzipSync(readFileSync(file))
    .toString()
    .split(/(?<=\n)/);
  const [earlier, settings] = [join(world.folder, "earlier"), readSettings(world.environment)];
  const asReleased = (text) => text.replace(/,"log":.*/, "}");
  writeFileSync(
    earlier,
    resealed(lines, (text) => asReleased(text).replace('"log_key": "', '"log_key": "other')),
  );
  await expect(backUp(settings, earlier)).rejects.toThrow("of another log");
  writeFileSync(earlier, resealed(lines, asReleased));
  expect((await backUp(settings, earlier)).filings).toBe(72);
});
