// Real conduct records, and inputs of the kinds that users of similar tools have reported.
import { deepStrictEqual, equal, match } from "node:assert/strict";
import { join } from "node:path";
import { verifyAgreement } from "../../src/index.js";
import { chirograph } from "../support/command.js";

export function realConductCases({ json, bytes }) {
  const agreement = bytes("agreements-real", "488cfa9a-both-signed.json");
  return json("conduct-real", "manifest.json").records.map(({ file, pinned_by }) => [
    file,
    async () => {
      const exact = bytes("conduct-real", file);
      const pending = { status: "pending", record_canonical: exact.toString() };
      const wrappers = [pending, { status: "anchored", record: pending }].map((wrapper) =>
        JSON.stringify(wrapper, null, 2),
      );
      const { files } = await verifyAgreement(agreement, { conduct: [exact, ...wrappers, `${exact}\n`] });
      deepStrictEqual(
        files.map((check) => `${check.result} ${check.pinned_by}`),
        [...Array(3).fill(`ok ${pinned_by}`), "failed "],
      );
    },
  ]);
}

const ISSUER = "--keys-origin https://shop.example";

export const auditorsFileCases = ({ folder }) =>
  [
    ["verify agreement.json --keys keys.json", 0, /Agreement accepted/],
    ["verify agreement.json --keys keys-hex.json", 2, /keys-hex\.json: .* in hex/],
    [`verify receipt.json --keys issuer.json ${ISSUER}`, 0, /Receipt valid/],
    [`verify receipt.json --keys issuer-trailing-comma.json ${ISSUER}`, 2, /issuer-trailing-comma\.json: /],
    ["verify sign-in.html", 1, /^Nothing was checked.*web page/s],
  ].map(([line, expected, said]) => [
    line,
    async () => {
      const { status, stdout, stderr } = await chirograph(line.split(" "), { cwd: join(folder, "inputs") });
      equal(status, expected);
      match(stdout + stderr, said);
    },
  ]);
