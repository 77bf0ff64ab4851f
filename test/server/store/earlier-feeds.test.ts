import { randomBytes } from "node:crypto";
import { expect, inject, test } from "vitest";
import { V1 } from "../../../src/core/records/agreement/canonical.js";
import { connectPostgres, inTransaction } from "../../../src/server/store/database.js";
import { allMigrations, applyMigrations, migrate } from "../../../src/server/store/migrate.js";
import { query } from "../../support/servers.js";
import { forTest, NO_SERVERS } from "../../support/world.js";

test.skipIf(NO_SERVERS).each(["UTF8", "LATIN1"])(
  "in a %s database, the oddest records that an earlier release could file enter the right feeds",
  async (encoding) => {
    const url = new URL(inject("postgresUrl"));
    const name = `feeds_${randomBytes(6).toString("hex")}`;
    await query(url.href, `create database ${name} template template0 encoding '${encoding}' locale 'C'`);
    url.pathname = name;
    const database = await forTest(connectPostgres(url.href));
    const { sql } = database;
    const released = (await allMigrations()).filter((file) => file < "012");
    await inTransaction(sql, (each) => applyMigrations(each, released));

    // Every release has refused other control characters and lone surrogates, so no record holds a \u escape.
    const terms = { what: '翻訳 🌍\r\n\t\\u0000 "', amount: 1e300 };
    const parties = [{ domain: "\u00a0Buyer.Example.. " }, { domain: "\u212a\u212a.u\u212a" }];
    const record = Buffer.from(JSON.stringify({ schema: V1, parties, terms }));
    const note = Buffer.from(JSON.stringify({ keys: [{ public_key: "A" }, { public_key: "B" }] }));
    const nothing = Buffer.alloc(0);
    for (const [text, noted] of [
      [record, note],
      [record, note],
      [nothing, nothing],
    ])
      await sql`
        insert into filings (filed_at, address, identity, kind, visibility, note, record)
        values (now(), ${randomBytes(32)}, ${randomBytes(32)}, 'agreement', 'private', ${noted}, ${text})`;
    await sql`insert into log_entries values (0, 1, '', ''), (1, 3, '', '')`;
    await sql`insert into unsealed values (2, '')`;

    await migrate(database);
    expect([...(await sql`select * from feeds order by domain`.values())]).toEqual([
      ["buyer.example", 0, "A"],
      ["kk.uk", 0, "B"],
    ]);
    expect((await sql`select readers from unsealed`)[0].readers).toEqual({
      "buyer.example": "A",
      "kk.uk": "B",
    });
  },
);
