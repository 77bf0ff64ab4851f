// npx tsx test/server/store/time-migrations.ts [FILINGS]
// Times the migrations on both kinds of store, with the tables of release 0.1.0 full of made-up rows.
import { connectPostgres, inTransaction } from "../../../src/server/store/database.js";
import { openEmbedded } from "../../../src/server/store/embedded.js";
import { allMigrations, applyMigrations, migrate } from "../../../src/server/store/migrate.js";
import { embeddedFolder, using } from "../../../src/server/store/open.js";
import { newFolder, removeFolder, startPostgres } from "../../support/servers.js";

const FILINGS = Number(process.argv[2] ?? 1_000_000);
const [PER_BATCH, PER_STEP] = [10, 10_000];

/** Every batch is anchored by two calendars, a minute after the one before. */
const fill = (sql, from) =>
  sql.unsafe(`
    insert into filings (filed_at, address, identity, kind, visibility, party_a, party_b, note, record)
    select now(), sha256(int8send(n)), sha256(int8send(-n - 1)), 'agreement', 'public', 'buyer.example', 'seller.example',
      convert_to(repeat('n', 300), 'utf8'), convert_to(repeat('r', 1400), 'utf8')
    from generate_series(${from}::bigint, ${from + PER_STEP - 1}) as n;
    insert into log_entries select n, n + 1, sha256(int8send(n)), sha256(int8send(n))
    from generate_series(${from}::bigint, ${from + PER_STEP - 1}) as n;
    insert into batches select n + ${PER_BATCH}, n, now() - (${FILINGS} - n) / ${PER_BATCH} * interval '1 minute',
      convert_to(repeat('c', 200), 'utf8')
    from generate_series(${from}, ${from + PER_STEP - 1}, ${PER_BATCH}) as n;
    insert into proofs select size, convert_to(repeat('p', 1800), 'utf8'), true, 0, null from batches where size > ${from};
    insert into branches (size, calendar, uri, commitment, stamped_at, state, network, height, header)
    select size, uri, uri, sha256(int8send(size)), sealed_at, 'anchored', 'regtest', size / 100, repeat('0', 160)
    from batches, unnest(array['https://a.example', 'https://b.example']) as uri where size > ${from}`);

async function measure(name, database) {
  const { sql } = database;
  const [first] = await allMigrations();
  await inTransaction(sql, (transaction) => applyMigrations(transaction, [first]));
  for (let from = 0; from < FILINGS; from += PER_STEP) await fill(sql, from);
  await sql`checkpoint`;

  const files = async () =>
    String(
      await sql`select relfilenode from pg_class where relname in ('filings', 'log_entries', 'proofs', 'branches') order by relname`.values(),
    );
  const [before, start] = [await files(), performance.now()];
  await migrate(database);
  const seconds = ((performance.now() - start) / 1000).toFixed(2);
  console.log(
    `${name}: ${seconds} s for ${FILINGS} filings; tables rewritten: ${before !== (await files())}`,
  );
}

const [server, folder] = [await startPostgres(), newFolder()];
try {
  await using(connectPostgres(server.url, { timeoutSeconds: 0 }), (database) =>
    measure("PostgreSQL", database),
  );
  await using(await openEmbedded(embeddedFolder(folder)), (database) => measure("embedded", database));
} finally {
  await server.close();
  removeFolder(folder);
}
