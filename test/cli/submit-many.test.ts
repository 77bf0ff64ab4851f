import { expect, test } from "vitest";
import { sha256Hex } from "../../src/core/base/platform.js";
import { issueReceipt } from "../../src/index.js";
import { newAgent, sampleAgreement, sampleReceipt } from "../../src/sandbox/samples.js";
import { tally } from "../support/http.js";
import { serverForTest } from "../support/loopback.js";
import { recordMaker } from "../support/records.js";
import { worldForTest } from "../support/world.js";
import { desk } from "./desk.js";

const inFolder = (url, files) =>
  desk(
    { CHIROGRAPH_URL: url },
    Object.fromEntries(Object.entries(files).map(([name, text]) => [`in/${name}`, text])),
  ).run;

test("a folder is filed in bulk, with a line for each file, and a bad one stops no other", async () => {
  const world = await worldForTest();
  const [make, merchant] = [recordMaker(world.buyer, world.seller), world.sandbox.merchant("shop.example")];
  const files = {
    "altered.json": make().replace("40-page", "4-page"),
    "cut.json": make().slice(0, 100),
    "indented.json": `\uFEFF${JSON.stringify(JSON.parse(make()), null, 2).replaceAll("\n", "\r\n")}`,
    "parked.json": await sampleAgreement(world.buyer, newAgent("absent.example")),
    "receipt.json": await issueReceipt(sampleReceipt(merchant), merchant),
    "skipped.bundle.json": "{}",
    ...Object.fromEntries(Array.from({ length: 260 }, (_, i) => [`x${i}.json`, make()])),
  };
  const run = inFolder(world.url, files);
  const { status, lines } = await run("submit in --json");
  expect([
    status,
    ...lines.slice(0, 5).map((line) => `${line.file} ${line.http_status ?? line.error}`),
  ]).toEqual([
    1,
    "in/altered.json 422",
    "in/cut.json does_not_hold",
    "in/indented.json 201",
    "in/parked.json 503",
    "in/receipt.json 201",
  ]);
  const isFiled = ({ file, http_status, canonical_sha256 }) =>
    http_status === 201 && canonical_sha256 === sha256Hex(files[file.slice(3)]);
  expect(tally(lines.slice(5).map(isFiled))).toEqual({ true: 260 });

  expect(await run("submit in/x1.json in/parked.json")).toMatchObject({
    status: 2,
    stdout: expect.stringMatching(/already on file.*waiting_for_key.*2 files: 1 ok, 0 failed, 1 unchecked/s),
  });
  expect(await run("submit in/x1.json in/receipt.json --wait")).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/stamped at.*stamped at/s),
  });
});

test("only the lines that were put off are sent again, and an answer that lacks a line is not believed", async () => {
  const make = recordMaker(newAgent("a.example"), newAgent("b.example"));
  const [filed, later] = [
    { http_status: 201, status: "pending_anchor" },
    { http_status: 429, status: null, error: "rate_limited", why: "Later.", retry_after: 1 },
  ];
  const [answers, sent] = [[[filed, later], [filed], [filed]], []];
  const url = await serverForTest((_, response, body) => {
    sent.push(`${body}`.trimEnd().split("\n"));
    const lines = answers
      .shift()
      .map((line, i) => ({ ...line, canonical_sha256: sha256Hex(sent.at(-1)[i]) }));
    response.end(lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
  });
  const [a, b] = [make(), make()];
  const run = inFolder(url, { "a.json": a, "b.json": b });
  expect([(await run("submit in")).status, ...sent]).toEqual([0, [a, b], [b]]);
  expect(await run("submit in")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("not as a Chirograph service does"),
  });
});
