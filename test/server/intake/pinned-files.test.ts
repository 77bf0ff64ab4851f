import { randomBytes } from "node:crypto";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { sha256Hex } from "../../../src/core/base/platform.js";
import { draftAgreement, issueReceipt, verifyBundle } from "../../../src/index.js";
import { sampleDescription, sampleReceipt, signedByBoth } from "../../../src/sandbox/samples.js";
import { call, tally } from "../../support/http.js";
import { BACKENDS, startWorld } from "../../support/world.js";

const MIB = 1024 * 1024;

describe.each(BACKENDS)("on %s", (backend) => {
  let world;
  beforeAll(async () => {
    world = await startWorld({ backend });
  });
  afterAll(() => world.close());

  /** Files an agreement that pins these four files, and waits until it is sealed. */
  async function pinning(files, changes) {
    const description = sampleDescription(world.buyer, world.seller, changes);
    for (const [i, party] of description.parties.entries()) {
      party.conduct_record.sha256 = sha256Hex(files[2 * i]);
      party.agent_card_sha256 = sha256Hex(files[2 * i + 1]);
    }
    const text = await signedByBoth(draftAgreement(description), world.buyer, world.seller);
    const { json } = await world.post(text, "/agreement", { prefer: "wait=10" });
    return { text, status: json, ...filesAt(json.url) };
  }
  const filesAt = (url) => ({
    url,
    put: (body, hash = sha256Hex(body), headers = {}) =>
      call(`${url}/pinned/${hash}`, { method: "PUT", body, headers }),
    get: (body) => call(`${url}/pinned/${sha256Hex(body)}`),
  });
  const someFiles = (...sizes) => [0, 1, 2, 3].map((i) => randomBytes(sizes[i] ?? 40));
  const outcome = ({ status, json }) => `${status} ${json.error ?? json.held}`;

  test("a pinned file is kept, listed, served as a download and put in the bundle", async () => {
    const files = [Buffer.from("<script>alert(1)</script>"), Buffer.alloc(0), ...someFiles()];
    const { url, status, put, get } = await pinning(files);
    const held = (...flags) =>
      flags.map((held, i) => ({
        sha256: sha256Hex(files[i]),
        what: i % 2 ? "agent_card" : "conduct_record",
        held,
      }));
    expect([status.pinned, (await get(files[0])).status]).toEqual([held(false, false, false, false), 404]);

    expect(tally((await Promise.all([0, 0, 0, 1].map((i) => put(files[i])))).map(outcome))).toEqual({
      "201 true": 2,
      "200 true": 2,
    });
    expect([
      outcome(await put(files[4])),
      outcome(await put(files[3], sha256Hex(files[2]))),
      outcome(await put(files[0], sha256Hex(files[0]).toUpperCase())),
      outcome(await put(files[0], "nonsense")),
      outcome(await filesAt(`${world.url}/agreement/${"0".repeat(64)}`).put(files[0])),
    ]).toEqual(["422 not_pinned", "422 hash_mismatch", "200 true", "422 not_pinned", "404 not_found"]);
    expect((await call(url)).json.pinned).toEqual(held(true, true, false, false));

    const { bytes, headers } = await get(files[0]);
    expect([bytes, Object.fromEntries(headers)]).toMatchObject([
      files[0],
      {
        "content-type": "application/octet-stream",
        "content-disposition": expect.stringMatching(/^attachment/),
        "x-content-type-options": "nosniff",
      },
    ]);
    expect((await call(`${url}.bundle.json`)).json).not.toHaveProperty("pinned");
    expect((await call(`${url}.bundle.json?pinned=1`)).json.pinned).toEqual({
      [sha256Hex(files[0])]: files[0].toString("base64"),
      [sha256Hex("")]: "",
    });
  });

  test("a file may have 1 MiB, and the fullest bundle verifies", async () => {
    const files = someFiles(MIB, MIB, MIB, MIB + 1);
    const { url, put } = await pinning(files);
    expect(tally((await Promise.all(files.map((file) => put(file)))).map(outcome))).toEqual({
      "201 true": 3,
      "413 too_large": 1,
    });
    const { text } = await call(`${url}.bundle.json?pinned=1`);
    expect((await verifyBundle(text, { logKey: world.logKey })).checks.signatures.result).toBe("ok");
  });

  test("a file is stored once, and no record shows that another holds it", async () => {
    const files = someFiles();
    const [first, second] = [await pinning(files), await pinning(files)];
    await first.put(files[0]);
    expect([(await second.get(files[0])).status, (await call(second.url)).json.pinned[0].held]).toEqual([
      404,
      false,
    ]);
    expect(outcome(await second.put(files[0]))).toBe("201 true");
    expect(await world.sql`select from pinned_files where content = ${files[0]}`).toHaveLength(1);
  });

  test("a private record keeps its files, and tells only a holder what it pins", async () => {
    const files = someFiles();
    const { url, text, status, put, get } = await pinning(files, { publication: "private" });
    const other = randomBytes(40);
    const tries = async (headers) => [
      outcome(await put(files[0], undefined, headers)),
      outcome(await put(other, undefined, headers)),
      outcome(await put("wrong", sha256Hex(files[1]), headers)),
      outcome(await put("wrong", sha256Hex(other), headers)),
    ];
    const uniform = ["201 null", "201 null", "422 hash_mismatch", "422 hash_mismatch"];
    expect([await tries(), await tries({ "chirograph-holder": status.canonical_sha256 })]).toEqual([
      uniform,
      uniform,
    ]);
    expect(await tries({ "chirograph-holder": status.report.signing_sha256 })).toEqual([
      "200 true",
      "422 not_pinned",
      "422 hash_mismatch",
      "422 not_pinned",
    ]);
    expect([(await get(files[0])).status, (await get(other)).status, (await call(url)).json.pinned]).toEqual([
      403,
      403,
      undefined,
    ]);
    const { json } = await call(`${url}.bundle.json?pinned=1`, { method: "POST", body: text });
    expect(Object.keys(json.pinned)).toEqual([sha256Hex(files[0])]);
  });

  test("a receipt pins its terms", async () => {
    const merchant = world.sandbox.merchant("shop.example");
    const description = sampleReceipt(merchant);
    description.commitment.terms_digest = `sha256:${sha256Hex("Our terms")}`;
    const { url } = (await world.post(await issueReceipt(description, merchant), "/receipt")).json;
    expect(outcome(await filesAt(url).put("Our terms"))).toBe("201 true");
    expect((await call(url)).json.pinned).toEqual([
      { sha256: sha256Hex("Our terms"), what: "terms", held: true },
    ]);
  });
});
