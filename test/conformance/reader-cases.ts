// Payment artefacts and conduct records that other people's programs wrote.
import { deepStrictEqual, equal, match, throws } from "node:assert/strict";
import { readWalk } from "../../src/core/conduct/walk.js";
import { readPayment } from "../../src/core/payments/read.js";

export function paymentCases({ json, bytes }) {
  const { files, example_value } = json("payments-real", "manifest.json");
  const file = (name) => bytes("payments-real", name);
  const single = files.map(({ file: name, protocol, expected: { outcome, reason, ...members } }) => [
    name,
    () => {
      if (outcome === "failure")
        return throws(() => readPayment(file(name)), new RegExp(`succeed: "${reason}"`));
      if (outcome === "none") return throws(() => readPayment(file(name)), /credential|no completed order/);
      deepStrictEqual(readPayment(file(name), { paymentReference: example_value }), { protocol, ...members });
      if (members.carried)
        throws(() => readPayment(file(name), { paymentReference: "0".repeat(64) }), /carries/);
    },
  ]);
  const together = () => {
    const chain = ["ap2-receipt.jwt", "ap2-payment-mandate.txt", "ap2-checkout.jwt"].map(file);
    const { amount, currency, carried } = readPayment(Buffer.concat(chain));
    deepStrictEqual([amount, currency, carried], ["1250", "EUR", example_value]);
  };
  return [...single, ["an AP2 receipt with its mandate and checkout", together]];
}

export function walkCases({ json, bytes }) {
  const { records, unpinned } = json("conduct-real", "manifest.json");
  return [...records, ...unpinned.records].map(({ file, sha256, subject_domain, signature, note }) => [
    file,
    async () => {
      const record = bytes("conduct-real", file);
      const walk = await readWalk(record, { signature });
      const [, held, applied] = /(\d) of (\d)/.exec(note) ?? [];
      if (!held) return equal(walk, undefined);
      deepStrictEqual(
        [walk.sha256, walk.subject, walk.held, walk.applied, walk.verdict_agrees, walk.signature],
        [sha256, subject_domain, Number(held), Number(applied), true, signature ? "valid" : "absent"],
      );
      if (!signature) return;
      equal(walk.measurer.domain, signature.signed_domain);
      match((await readWalk(`${record} `, { signature })).signature, /invalid/);
    },
  ]);
}
