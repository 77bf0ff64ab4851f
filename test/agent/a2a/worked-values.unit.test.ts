// The values in docs/exchange.md, recomputed with nothing but node:crypto, and then shown to the product.
import { createHash, createPrivateKey, sign } from "node:crypto";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { verifyAgreement } from "../../../src/index.js";
import { ROOT } from "../../support/examples.js";

const page = readFileSync(`${ROOT}docs/exchange.md`, "utf8");
const blocks = [...page.matchAll(/^```text\n(.*?)^```$/gms)].map(([, block]) => block);
const sha256 = (text) => createHash("sha256").update(text).digest("hex");

test("the worked values follow from the signed bytes and the two seeds", async () => {
  const signed = Buffer.from(blocks.find((block) => block.startsWith("a2a-agreement-v1.1\n")).trimEnd());
  const keys = ["01", "02"].map((byte) =>
    createPrivateKey({
      key: Buffer.from(`302e020100300506032b657004220420${byte.repeat(32)}`, "hex"),
      format: "der",
      type: "pkcs8",
    }),
  );
  const signatures = keys.map((key) => sign(null, signed, key).toString("base64"));
  const entries = ["buyer", "seller"].map((name, i) => ({
    alg: "ed25519",
    domain: `${name}.example`,
    signature: signatures[i],
  }));
  const record = signed
    .toString()
    .split("\n")[1]
    .replace('"terms":', `"signatures":${JSON.stringify(entries)},"terms":`);

  const table = [...page.slice(page.indexOf("| value ")).matchAll(/`(\S+)` +\|$/gm)].map(
    ([, value]) => value,
  );
  expect(table).toEqual([sha256(signed), ...signatures, sha256(record)]);
  expect(await verifyAgreement(record)).toMatchObject({
    verdict: "accepted",
    signing_sha256: sha256(signed),
  });
});
