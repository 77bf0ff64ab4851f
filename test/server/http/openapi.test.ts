import Ajv from "ajv/dist/2020.js";
import { expect, test } from "vitest";
import { identify } from "../../../src/client/records.js";
import { sha256Hex } from "../../../src/core/base/platform.js";
import { V1 } from "../../../src/core/records/agreement/canonical.js";
import { signStatement } from "../../../src/core/records/statement/statement.js";
import { issueReceipt } from "../../../src/index.js";
import { signGet } from "../../../src/net/signed-requests.js";
import { newAgent, sampleAgreement, sampleReceipt } from "../../../src/sandbox/samples.js";
import { call } from "../../support/http.js";
import { worldForTest } from "../../support/world.js";

/** Closed, so that a member which the description lacks is caught too. */
const closed = (schemas, ...names) =>
  Object.fromEntries(
    Object.entries(schemas).map(([name, schema]) => [
      name,
      names.includes(name) ? { ...schema, additionalProperties: false } : schema,
    ]),
  );

test("real answers to every operation are as /openapi.json describes them", async () => {
  const world = await worldForTest({ workers: false, env: { RECORDER_DOMAIN: "records.example" } });
  const { openapi, paths, components } = (await world.get("/openapi.json")).json;
  expect(openapi).toBe("3.1.0");
  const schemas = closed(
    components.schemas,
    "Status",
    "Error",
    "Service",
    "Listing",
    "FeedPage",
    "AgreementReport",
    "ReceiptReport",
    "Bundle",
    "Health",
    "PinnedFile",
    "Subscription",
  );
  const ajv = new Ajv({ strict: true, keywords: ["components"] });
  const validators = new Map();
  const untried = new Set(
    Object.values(paths).flatMap((methods) => Object.values(methods).map(({ operationId }) => operationId)),
  );

  async function held(
    template,
    parameters,
    body,
    method = body === undefined ? "get" : "post",
    headers = {},
  ) {
    const values = [parameters].flat();
    const path = template.replace(/\{\w+\}/g, () => values.shift());
    const answer = await call(world.url + path, { method, body, headers });
    const { operationId, responses } = paths[template][method];
    untried.delete(operationId);
    const described = responses[answer.status];
    expect(described, `${operationId} ${answer.status}`).toBeDefined();
    for (const name of Object.keys(described.headers))
      expect(answer.headers.has(name), `${operationId} ${name}`).toBe(true);
    const { schema } = described.content[answer.headers.get("content-type").split(";")[0]];
    if (schema) {
      const name = JSON.stringify(schema);
      if (!validators.has(name)) validators.set(name, ajv.compile({ ...schema, components: { schemas } }));
      const validate = validators.get(name);
      expect(validate(answer.json), `${operationId}: ${ajv.errorsText(validate.errors)}`).toBe(true);
    }
    expect(answer.headers.get("access-control-allow-origin")).toBe("*");
    return answer;
  }

  const merchant = world.sandbox.merchant("shop.example");
  const bodies = [
    ["agreement", await world.agreement({ publication: "public" })],
    ["agreement", await world.agreement({ publication: "private", schema: V1 })],
    ["agreement", await sampleAgreement(world.buyer, newAgent("away.example"))],
    ["receipt", await issueReceipt(sampleReceipt(merchant), merchant)],
  ];
  const statuses = new Set();
  for (const step of ["seal", "stamp", "upgrade", "retry"]) {
    for (const [kind, body] of bodies) {
      const { json, status } = await held(`/${kind}`, "", body);
      statuses.add(status);
      await held(`/${kind}s`, "", JSON.stringify(JSON.parse(body)));
      for (const ending of ["", ".json", ".json.ots", ".bundle.json"])
        statuses.add((await held(`/${kind}/{sha}${ending}`, json.canonical_sha256)).status);
      await held(`/${kind}/{sha}.bundle.json`, json.canonical_sha256, body);
      const file =
        kind === "receipt"
          ? "The planning fee is credited against the final price.\n"
          : "agent card of buyer.example";
      const pin = [json.canonical_sha256, sha256Hex(file)];
      for (const content of [undefined, "other bytes", file, undefined])
        await held(`/${kind}/{sha}/pinned/{sha256}`, pin, content, content && "put");
      for (const host of ["buyer.example", "shop.example", undefined])
        await held(
          `/${kind}/{sha}/subscriptions`,
          pin,
          JSON.stringify({ url: host && `https://${host}/hook` }),
        );
      for (const bad of ["{}", '{"record_canonical":1}', " ".repeat(300_000)])
        statuses.add((await held(`/${kind}`, "", bad)).status);
    }
    world.sandbox.mine();
    await world.hurry();
    await world.work(step);
  }
  for (const path of [
    "/agreement",
    "/agreements",
    "/log/checkpoint",
    "/log/erasures",
    "/log/key",
    "/log/keys",
    "/log/witnessed",
    "/openapi.json",
    "/healthz",
    "/readyz",
    "/metrics",
  ])
    await held(path);
  const { domain, signer } = world.buyer;
  const agreement = identify(bodies[0][1]).identity;
  const statement = await signStatement(
    { agreement, by: { domain }, type: "paid", previous: null, seen: null },
    signer,
  );
  for (const body of [statement, statement, statement.replace("paid", "note")])
    await held("/statement", "", body);
  await held("/statements", "", `[${statement}]`);
  await world.work("seal");
  await held("/statement/{sha}.bundle.json", sha256Hex(statement), statement);
  for (const headers of [{}, await signGet(`${world.url}/party/${domain}/filings`, world.buyer)])
    await held("/party/{party}/filings", domain, undefined, "get", headers);
  await held("/conduct/key");
  await held("/conduct/{party}", domain);
  await held("/conduct/{party}/{walk}", [domain, agreement]);
  await held("/schema/{name}", "bundle.schema.json");
  const tile = await held("/log/tile/{tile}", "entries/000.p/3");
  // mcp.test.ts tries that one, with the official client.
  expect([[...untried], [...statuses].sort()]).toEqual([
    ["callMcp"],
    [200, 201, 400, 403, 404, 413, 422, 503],
  ]);

  const [{ url }] = (await world.get("/agreements")).json.agreements;
  const caching = await Promise.all(
    [".json", ".json.ots", ""].map(async (ending) => (await call(url + ending)).headers.get("cache-control")),
  );
  expect([tile.headers.get("cache-control"), ...caching]).toEqual([
    "public, max-age=31536000, immutable",
    "public, max-age=3600",
    "no-store",
    "no-store",
  ]);
  expect((await call(url, { method: "OPTIONS" })).status).toBe(204);
});
