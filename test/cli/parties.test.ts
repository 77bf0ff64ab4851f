import { generateKeyPairSync } from "node:crypto";
import { statSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { sha256Hex } from "../../src/core/base/platform.js";
import { V1 } from "../../src/core/records/agreement/canonical.js";
import {
  ChirographClient,
  draftAgreement,
  generatePrivateKey,
  signAgreement,
  signerFromPem,
} from "../../src/index.js";
import { serveOnLoopback } from "../../src/sandbox/loopback.js";
import { newAgent, sampleAgreement, sampleDescription, sampleReceipt } from "../../src/sandbox/samples.js";
import { dealWorldForFile } from "../agent/deal-world.js";
import { example } from "../support/examples.js";
import { withSignaturesSwapped } from "../support/records.js";
import { skipSeconds } from "../support/stopped-clock.js";
import { until } from "../support/waiting.js";
import { desk, failing } from "./desk.js";

const world = dealWorldForFile();

const asSavedOnWindows = (text) =>
  `\uFEFF${JSON.stringify(JSON.parse(text), null, 2).replaceAll("\n", "\r\n")}\r\n`;

test("keygen keeps a key private and never overwrites", async () => {
  const { run, read, write, cwd } = desk();
  const { json } = await run("keygen --out a.pem --json");
  const pem = read("a.pem");
  expect([statSync(join(cwd, "a.pem")).mode & 0o777, JSON.parse(read("a.json"))]).toEqual([
    0o600,
    { public_key_ed25519_b64: signerFromPem(pem).publicKey },
  ]);
  expect(await run("keygen --out a.pem")).toMatchObject(failing(2, "a.pem exists"));
  expect(await run("keygen --out b.pem --document a.json")).toMatchObject(failing(2, "a.json exists"));
  expect([read("a.pem"), (await run("keygen --from a.pem --json")).json]).toEqual([pem, json]);

  write(
    "rsa.pem",
    generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ type: "pkcs8", format: "pem" }),
  );
  expect(await run("keygen --from rsa.pem")).toMatchObject(failing(2, "rsa.pem: The key's type is ec"));
  expect(await run("keygen --out missing/a.pem")).toMatchObject(failing(2, "missing/a.pem: no such file"));
});

test("sign shows the record harmlessly, warns, and says what it did not check", async () => {
  const { run, spawn, read, write } = desk();
  const agents = ["a", "b"].map((name) => {
    const pem = generatePrivateKey();
    write(`${name}.pem`, pem);
    return { ...newAgent(`${name}.example`), signer: signerFromPem(pem) };
  });
  write(
    "r.json",
    draftAgreement(
      sampleDescription(...agents, {
        schema: V1,
        terms: { what: "red\u009b31m \u202Egnp.exe\nok", hidden: { clause: "pay twice" } },
      }),
    ),
  );
  expect(await run("sign r.json --key a.pem")).toMatchObject(failing(1, "a.example or b.example"));

  const first = await run("sign r.json --key a.pem --domain a.example");
  for (const shown of ["red\\u{9b}31m \\u{202e}gnp.exe\\u{a}ok", "pay twice", "warning: not_portable"])
    expect(first.stderr).toContain(shown);
  const second = await spawn("sign - --key b.pem --domain b.example", {
    input: asSavedOnWindows(read("r.json")),
  });
  expect([JSON.parse(second.stdout).signatures.length, second.stderr]).toEqual([
    2,
    expect.stringContaining("NOT checked"),
  ]);

  const tampered = read("r.json").replace("480.00", "4.80");
  write("r.json", tampered);
  write("keys.json", Object.fromEntries(agents.map(({ keyUrl, signer }) => [keyUrl, signer.publicKey])));
  expect([await run("sign r.json --key b.pem --keys keys.json"), read("r.json")]).toMatchObject([
    failing(1, "signatures_disagree"),
    tampered,
  ]);
});

test("draft names what is wrong with a description", async () => {
  const { run, write } = desk();
  const description = sampleDescription(newAgent("a.example"), newAgent("b.example"));
  const cases = [
    [{ ...description, publicaton: "public" }, 1, "d.json: /publicaton is not a known member"],
    [{ ...description, recorder_fee: { basis: "percent" } }, 1, "fee_tied_to_outcome"],
    [{ ...description, terms: { ...description.terms, what: "two\nlines" } }, 1, "bad_text: /terms/what: "],
    [
      {
        ...description,
        parties: [
          { ...description.parties[0], agent_card_sha256: undefined, agent_card_file: "gone.json" },
          description.parties[1],
        ],
      },
      2,
      "gone.json: no such file",
    ],
    ["{", 2, "d.json: This is not JSON"],
  ];
  for (const [content, status, why] of cases) {
    write("d.json", content);
    expect(await run("draft d.json")).toMatchObject(failing(status, why));
  }
});

test("submit, status and fetch serve both parties, also for a private record", async () => {
  const { run, read, write } = desk({ CHIROGRAPH_URL: world.url });
  const text = await world.agreement({ publication: "private" });
  const address = sha256Hex(text);
  write("r.json", asSavedOnWindows(text));
  expect(await run("status r.json")).toMatchObject(failing(1, "has no record"));
  const submitting = run("submit r.json --wait --json");
  await until(async () => (await world.statusOf(address)).log);
  await world.work("stamp");
  const submitted = await submitting;
  expect([submitted.status, submitted.json.canonical_sha256, submitted.stderr]).toEqual([
    0,
    address,
    expect.stringContaining("stamped"),
  ]);
  write("swapped.json", withSignaturesSwapped(text));
  write("altered.json", text.replace("40-page", "4-page"));
  expect((await run("submit swapped.json --json")).json).toMatchObject({
    dedup: true,
    canonical_sha256: address,
  });

  expect((await run(`status ${submitted.json.url}`)).stdout).toContain("pending_anchor");
  expect(await run(`fetch ${address}`)).toMatchObject(failing(2, "private"));
  const { files, verify } = (await run("fetch r.json --out kept --json")).json;
  expect([read(files.record), verify]).toEqual([
    text,
    `chirograph verify ${files.bundle} --log-key ${world.logKey} --online`,
  ]);

  expect(await run("submit altered.json")).toMatchObject({
    status: 1,
    stdout: expect.stringContaining("signature_invalid"),
  });
  expect(await run("submit r.json --wait-anchored --timeout 1")).toMatchObject(
    failing(2, "no proof within 1 seconds"),
  );
});

test("submit reports a parked record, and with --wait sees it through", async () => {
  const { run, write } = desk({ CHIROGRAPH_URL: world.url });
  world.sandbox.keyHost.down.add("away.example");
  const away = world.sandbox.agent("away.example");
  const [first, second] = [
    await sampleAgreement(world.buyer, away),
    await sampleAgreement(world.seller, away),
  ];
  write("r.json", first);
  write("second.json", second);
  expect(await run("submit r.json")).toMatchObject({
    status: 2,
    stdout: expect.stringContaining("waiting_for_key"),
  });
  const waiting = run("submit second.json --wait");
  await until(async () => (await world.statusOf(sha256Hex(second))).status === "waiting_for_key");
  world.sandbox.keyHost.down.clear();
  // The service remembers a failed fetch for a second.
  skipSeconds(2);
  await world.hurry();
  await world.work("retry", "seal", "stamp");
  expect((await waiting).status).toBe(0);
});

test("the client honours Retry-After, keeps unknown members, and refuses a bundle that is not the record's", async () => {
  const text = example("agreement/agreement.json");
  const status = {
    canonical_sha256: sha256Hex(text),
    kind: "agreement",
    url: "u",
    status: "newly_invented",
    extra: 1,
  };
  const bundles = [example("agreement/tampered.bundle.json"), example("agreement/agreement.bundle.json")];
  const busy = [429, 503];
  const { port, close } = await serveOnLoopback(createServer(), ({ url }, response) => {
    if (busy.length > 0)
      response.writeHead(busy.shift(), { "retry-after": "0.1" }).end('{"error":"later","why":"Busy."}');
    else response.end(url.endsWith(".bundle.json") ? bundles.shift() : JSON.stringify(status));
  });
  onTestFinished(close);
  const waits = [];
  const client = new ChirographClient(`http://127.0.0.1:${port}`, {
    onRetry: (_, seconds) => waits.push(seconds),
  });
  expect([await client.submit(text), waits]).toEqual([status, [0.1, 0.1]]);
  await expect(client.fetchBundle(status.canonical_sha256)).rejects.toThrow("bad bundle");
  await expect(client.fetchBundle("0".repeat(64))).rejects.toThrow("another record's");
});

test("the merchant's commands tell a refused step from a mistake in their use", async () => {
  const { run, write } = desk();
  await run("receipt keygen --kid one");
  write("d.json", sampleReceipt({ origin: "https://shop.example" }));
  expect((await run("receipt issue d.json --out r.json --json")).json).toMatchObject({ state: "inquired" });
  expect(await run("receipt append r.json redeemed")).toMatchObject(failing(1, "needs the state reserved"));
  expect(await run("receipt append absent.json charged")).toMatchObject(
    failing(2, "absent.json: no such file"),
  );
});

test("sign says whose key it did not check, and never blames a party for the signer's key file", async () => {
  const { run, write } = desk();
  const pem = generatePrivateKey();
  const [own, other] = [{ ...newAgent("a.example"), signer: signerFromPem(pem) }, newAgent("b.example")];
  write("a.pem", pem);
  write("r.json", (await signAgreement(draftAgreement(sampleDescription(own, other)), other.signer)).text);
  const sign = (flags = "") => run(`sign r.json --key a.pem --out signed.json${flags}`);
  expect((await sign()).stdout).toContain("Only the record's own claim to the key of b.example was checked");

  const raw = Buffer.from(other.signer.publicKey, "base64");
  const spki = Buffer.concat([Buffer.from("302a300506032b6570032100", "hex"), raw]).toString("base64");
  for (const [key, cause] of [
    [raw.toString("hex"), "hex"],
    [raw.toString("base64url"), "base64url"],
    [spki, "SPKI"],
  ]) {
    write("keys.json", { [other.keyUrl]: key });
    const { status, stderr } = await sign(" --keys keys.json");
    expect([status, stderr]).toEqual([2, expect.stringMatching(`keys.json: .*${cause}`)]);
  }
  write("keys.json", { "https://typo.example/key.json": other.signer.publicKey });
  expect((await sign(" --keys keys.json")).stdout).toContain("keys.json does not list that key");
  write("keys.json", { [other.keyUrl]: other.signer.publicKey });
  expect((await sign(" --keys keys.json --json")).json.counterparty_key_checked).toBe(true);
});

test("sign --expect refuses what the signer did not mean, and a mistake in that file is the signer's", async () => {
  const { run, read, write } = desk();
  const pem = generatePrivateKey();
  const meant = sampleDescription(
    { ...newAgent("a.example"), signer: signerFromPem(pem) },
    newAgent("b.example"),
  );
  const padded = draftAgreement({ ...meant, publication: "public" });
  write("a.pem", pem);
  write("r.json", padded);
  const signExpecting = (content) => {
    write("meant.json", content);
    return run("sign r.json --key a.pem --expect meant.json");
  };
  expect(await signExpecting(meant)).toMatchObject(failing(1, "/publication was added"));
  expect(await signExpecting({ ...meant, recorder: undefined })).toMatchObject(
    failing(2, "meant.json: /recorder"),
  );
  expect([read("r.json"), (await signExpecting(asSavedOnWindows(padded))).status]).toEqual([padded, 0]);
});
