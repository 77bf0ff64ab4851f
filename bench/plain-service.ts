// The baseline: the same rules, with noble's verify and one INSERT a request. It has no jobs and fetches no keys.
import { serve } from "@hono/node-server";
import { hashes, verify } from "@noble/ed25519";
import { sha512 } from "@noble/hashes/sha2.js";
import { Hono } from "hono";
import postgres from "postgres";
import { readJson } from "../src/core/base/json.js";
import { examineForFiling } from "../src/core/records/agreement/examine.js";
import { judgeAgreement } from "../src/core/records/agreement/verify.js";
import { keyringOf } from "../src/core/records/key-files.js";

hashes.sha512 = sha512;
const keys = keyringOf(JSON.parse(process.env.KEYS ?? "{}"));
const sql = postgres(process.env.DATABASE_URL ?? "");
await sql`create table filings (identity text primary key, record bytea not null)`;

const app = new Hono().post("/agreement", async (context) => {
  const examination = examineForFiling(readJson(new Uint8Array(await context.req.arrayBuffer())));
  const report = await judgeAgreement(examination, keys, {
    check: async (key, message, signature) => verify(signature, message, key.bytes),
  });
  const { record } = examination;
  if (!record || report.verdict !== "accepted") return context.json(report, 422);
  await sql`insert into filings values (${record.signingSha256}, ${record.canonicalBytes})`;
  return context.json({ report, record_canonical: Buffer.from(record.canonicalBytes).toString() }, 201);
});
serve({ fetch: app.fetch, hostname: "127.0.0.1", port: 0 }, ({ port }) =>
  process.send?.(`http://127.0.0.1:${port}`),
);
