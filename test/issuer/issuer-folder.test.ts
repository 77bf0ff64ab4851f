import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { IssuerFolder, verifyReceipt } from "../../src/index.js";
import { sampleReceipt } from "../../src/sandbox/samples.js";
import { startSandbox } from "../../src/sandbox/sandbox.js";
import { ROOT } from "../support/examples.js";
import { folderForTest, forTest } from "../support/world.js";

const ORIGIN = "https://shop.example";
const DESCRIPTION = sampleReceipt({ origin: ORIGIN });
const event = (verb, detail) => ({ type: `commitment.${verb}`, detail });

test("appends at once neither fork nor lose an event, and rotations at once drop no key", async () => {
  const folder = folderForTest();
  const [issuer, file] = [new IssuerFolder(join(folder, "issuer")), join(folder, "r.json")];
  await issuer.createKey("one");
  await expect(issuer.createKey()).rejects.toMatchObject({ code: "already_exists" });
  writeFileSync(file, (await issuer.issue(DESCRIPTION)).text);
  await issuer.appendToFile(file, event("charged"));
  await Promise.all([issuer.rotate(), issuer.rotate()]);
  await issuer.activate();

  const appends = await Promise.allSettled(
    Array.from({ length: 12 }, (_, n) =>
      issuer.appendToFile(file, event(n % 2 ? "released" : "reserved", { n })),
    ),
  );
  const succeeded = appends.flatMap(({ status }, n) => (status === "fulfilled" ? [n] : []));
  const recorded = JSON.parse(readFileSync(file))
    .events.slice(2)
    .map(({ detail }) => detail.n);
  expect([recorded.sort((a, b) => a - b), succeeded.length > 0]).toEqual([succeeded, true]);

  const keys = readFileSync(issuer.documentFile, "utf8");
  const report = await verifyReceipt(readFileSync(file), { keys: { document: keys, origin: ORIGIN } });
  expect([JSON.parse(keys).keys.length, report.verdict]).toEqual([3, "valid"]);
});

test.each([
  ["0.1.0", "2026-12-25-2"],
  ["0.2.0", readFileSync(`${ROOT}test/released/0.2.0/issuer/private/signing-kid`, "utf8").trim()],
])(
  "a rotated key signs only once it is published or activated, in a folder from %s",
  async (release, kid) => {
    const { keyHost, environment } = await forTest(startSandbox(folderForTest()));
    const folder = folderForTest();
    cpSync(`${ROOT}test/released/${release}/issuer`, folder, { recursive: true });
    const notices = [];
    const issuer = new IssuerFolder(folder, {
      environment,
      ca: keyHost.certificate,
      onNotice: (notice) => notices.push(notice),
    });
    const publish = () =>
      keyHost.publish(`${ORIGIN}/.well-known/symbolon.json`, readFileSync(issuer.documentFile, "utf8"));

    publish();
    await issuer.rotate("new");
    let { text } = await issuer.issue(DESCRIPTION);
    expect(notices.at(-1)).toContain("still signs");
    publish();
    ({ text } = await issuer.append(text, event("charged")));
    keyHost.down.add("shop.example");
    await issuer.rotate("newer");
    ({ text } = await issuer.append(text, event("reserved")));
    await issuer.activate();
    ({ text } = await issuer.append(text, event("released")));
    expect(JSON.parse(text).events.map((each) => each.kid)).toEqual([kid, "new", "new", "newer"]);
  },
);
