// What a log costs its operator: the room that checkpoints take, and the memory and time of the operator's commands.
import { equal } from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { COMMAND_FILE } from "../src/sandbox/service-process.js";
import { Checkpoints } from "../src/server/store/checkpoints.js";
import { openEmbedded } from "../src/server/store/embedded.js";
import { openDatabase, using } from "../src/server/store/open.js";
import { run } from "../test/support/command.js";
import { removeFolder } from "../test/support/servers.js";
import { medians } from "./medians.js";
import { fileRecords, inBothVersions, RECORDS, type Rig, whole } from "./rig.js";

const MINUTES_IN_A_YEAR = 525_600;

/** The characters in a witness's key, and in its signature line, for a name of 25. */
const ED25519 = { key: 80, line: 132 };
const ML_DSA = { key: 1788, line: 3276 };
const PANELS = {
  "no witnesses": [],
  "three Ed25519 witnesses": [ED25519, ED25519, ED25519],
  "one ML-DSA-44 witness": [ML_DSA],
};
const randomText = (length: number) => randomBytes(length).toString("base64").slice(0, length);

/** A checkpoint a second and a batch a minute, as made-up rows of the real sizes. They are pruned as a worker would. */
export async function checkpoints(rig: Rig): Promise<void> {
  const [warmUp, minutes] = [200, 600];
  for (const [panel, witnesses] of Object.entries(PANELS)) {
    const { environment } = await rig.deployment("postgresql");
    const database = await openDatabase({
      databaseUrl: environment.DATABASE_URL,
      dataDir: environment.DATA_DIR,
    });
    await using(database, async ({ sql }) => {
      const bytesInUse = async () => {
        const [{ bytes }] = await sql`
          select sum(pg_total_relation_size(oid))::bigint as bytes from pg_class
          where relkind = 'r' and relname ~ '^(kept_)?(checkpoints|cosignatures|witnessed|batches)$'`;
        return bytes;
      };
      await sql`alter table checkpoints disable trigger only_this_release`;
      await sql`alter table batches disable trigger only_this_release`;
      let before = 0;
      for (let minute = 0; minute < warmUp + minutes; minute++) {
        const sizes = sql`generate_series(${60 * minute + 1}::int, ${60 * minute + 60}::int) as size`;
        const checkpoint = randomBytes(195);
        await sql`
          insert into checkpoints (size, key_number, signed_at, checkpoint)
          select size, 1, now(), ${checkpoint} from ${sizes}`;
        const [keys, lines] = [
          witnesses.map(({ key }) => randomText(key)),
          witnesses.map(({ line }) => randomText(line)),
        ];
        await sql`
          insert into cosignatures select size, witness, line, 1
          from ${sizes}, unnest(${keys}::text[], ${lines}::text[]) as w (witness, line) order by size`;
        await sql`insert into witnessed select size from ${sizes} where ${witnesses.length > 0}`;
        await sql`insert into batches values (${60 * minute + 60}, ${60 * minute}, now() - interval '2 minutes', ${checkpoint})`;
        await new Checkpoints(sql).prune();
        // In place of autovacuum, which comes about once a minute.
        if (minute % 5 === 0) await sql`vacuum checkpoints, cosignatures, witnessed`;
        if (minute === warmUp - 1) before = await bytesInUse();
      }
      const perYear = (((await bytesInUse()) - before) / minutes) * MINUTES_IN_A_YEAR;
      console.log(`checkpoints and batches, with ${panel}: ${whole(perYear / 1e6)} MB a year`);
    });
  }
}

const REPORT_USAGE = `--import=data:text/javascript,process.on('exit',()=>console.error('usage',JSON.stringify(process.resourceUsage())))`;

async function measured(command: string, args: string[], env: object, expectedStatus = 0) {
  const started = performance.now();
  const { status, stderr } = await run(process.execPath, [REPORT_USAGE, command, ...args], { env });
  equal(status, expectedStatus, stderr);
  const { maxRSS, userCPUTime, systemCPUTime } = JSON.parse(stderr.split("usage ").at(-1));
  return {
    seconds: (performance.now() - started) / 1000,
    "processor seconds": (userCPUTime + systemCPUTime) / 1e6,
    MiB: maxRSS / 1024,
  };
}

/** Each record is filed by itself, so that it gets a checkpoint of its own. */
export async function exported(rig: Rig): Promise<void> {
  const entries = 20;
  const versions = inBothVersions(async (command) => {
    const settings = { BATCH_SECONDS: "60" };
    const { running, environment } = await rig.deployment("postgresql", { command, settings });
    await running(["serve"], async (url) => {
      for (let i = 0; i < entries; i++) await Promise.all([fileRecords(url, rig.records, 1), sleep(1300)]);
    });
    const folder = `${environment.DATA_DIR}.export`;
    await measured(command, ["export", folder], environment);
    const names = readdirSync(join(folder, "log"), { recursive: true, withFileTypes: true });
    return names.filter((entry) => entry.isFile()).length;
  });
  for (const [name, count] of Object.entries(versions))
    console.log(`export of ${entries} entries, ${name}: ${await count()} files under log/`);
}

export const backups = (rig: Rig): Promise<void> =>
  medians(
    "an embedded store with 100 pinned files of 1 MiB",
    inBothVersions((command) => backUpAndRestore(rig, 100, command)),
  );

export const largeBackups = (rig: Rig): Promise<void> =>
  medians("an embedded store with 1,000 pinned files of 1 MiB", {
    "this version": () => backUpAndRestore(rig, 1000, COMMAND_FILE),
  });

/** No record holds the files, so the check after the restore names them, and exits 1. */
async function backUpAndRestore(rig: Rig, files: number, command: string) {
  const [source, target] = [await rig.deployment("embedded", { command }), await rig.deployment("embedded")];
  await source.running(["serve"], (url) => fileRecords(url, rig.records, 100));
  const folder = join(source.environment.DATA_DIR, "database");
  await using(await openEmbedded(folder), async ({ sql }) => {
    for (let i = 0; i < files; i++)
      await sql`insert into pinned_files select sha256(c), c from (select ${randomBytes(2 ** 20)}::bytea as c) as file`;
  });
  const file = `${source.environment.DATA_DIR}.backup`;
  const backup = await measured(command, ["backup", file], source.environment);
  const restore = await measured(command, ["restore", file], target.environment, 1);
  for (const path of [source.environment.DATA_DIR, target.environment.DATA_DIR, file]) removeFolder(path);
  return {
    "backup, MiB": backup.MiB,
    "backup, s": backup.seconds,
    "restore, MiB": restore.MiB,
    "restore, s": restore.seconds,
  };
}

export async function check(rig: Rig): Promise<void> {
  const versions = inBothVersions(async (command) => {
    const { running, environment } = await rig.deployment("postgresql", { command });
    await running(["serve"], (url) => fileRecords(url, rig.records, RECORDS));
    return () => measured(command, ["check"], environment);
  });
  const checks: Parameters<typeof medians>[1] = {};
  for (const [name, prepare] of Object.entries(versions)) checks[name] = await prepare();
  await medians(`check of ${whole(RECORDS)} filings`, checks);
}
