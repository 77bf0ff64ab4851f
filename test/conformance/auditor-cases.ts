// Real conduct records, and inputs of the kinds that users of similar tools have reported.
import { deepStrictEqual, equal, match } from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { verifyAgreement } from "../../src/index.js";
import { COMMAND_FILE } from "../../src/sandbox/service-process.js";
import { run } from "../support/command.js";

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

const PENALTY =
  /5,000 for each day.*gives up any right to cancel.*invoice-2291|invoice-2291.*5,000 for each day.*gives up any right/s;
const DISAGREEING = /keys-from-maker\.json and keys-published\.json/;
const NO_PASS = /^(?!.*"(verdict": "(accepted|valid|ok)))(?=.*"result": "failed")/s;

/** Each runs in a shell, in its own copy of the folder. */
const SHELL_CASES = [
  ["chirograph verify agreement.json --keys keys.json", 0, /Agreement accepted/],
  ["chirograph verify agreement.json --keys keys-hex.json", 2, /keys-hex\.json: .* in hex/],
  [`chirograph verify receipt.json --keys issuer.json ${ISSUER}`, 0, /Receipt valid/],
  [
    `chirograph verify receipt.json --keys issuer-trailing-comma.json ${ISSUER}`,
    2,
    /issuer-trailing-comma\.json: /,
  ],
  ["chirograph verify sign-in.html", 1, /^Nothing was checked.*web page/s],
  ["chirograph verify self-made.json", 2, /unchecked .*--keys.*--online/],
  [
    "chirograph verify self-made.json folder/penalty.bundle.json $TRUST",
    2,
    /1 ok, 0 failed, 1 not fully checked/,
  ],
  ["chirograph verify self-made.json --keys keys-published.json --keys keys-from-maker.json", 2, DISAGREEING],
  ["chirograph verify self-made.json --keys keys-from-maker.json --keys keys-published.json", 2, DISAGREEING],
  ["chirograph verify agreement.json --keys keys.json --conduct other-conduct.txt --json", 1, NO_PASS],
  ["chirograph verify false-bound.json --keys keys-published.json $BLOCK_900 --json", 1, NO_PASS],
  [
    "chirograph verify receipt.json --keys other-issuer.json --keys-origin https://other.example",
    2,
    /other\.example\S+ was unused/,
  ],
  ["chirograph verify folder $TRUST", 1, /package\.json: .*none of the members.*1 ok, 1 failed, 0 not/s],
  [
    "mkdir outer; cp agreement.json outer; ln -s ../folder outer/linked; chirograph verify outer --keys keys.json",
    1,
    /linked\/penalty\.bundle\.json.*3 files/s,
  ],
  ["chirograph verify folder/penalty.bundle.json $TRUST", 0, PENALTY],
  ["chirograph verify folder/penalty.bundle.json $TRUST --quiet --csv a.csv && cat a.csv", 0, PENALTY],
  ["chirograph verify folder/penalty.bundle.json $TRUST --quiet --html a.html && cat a.html", 0, PENALTY],
  [
    "for n in 1 2; do cp folder/penalty.bundle.json $n.bundle.json; done; chirograph verify --csv *.bundle.json $TRUST; s=$?; cmp 1.bundle.json 2.bundle.json && exit $s",
    2,
    /1\.bundle\.json .*left alone/,
  ],
  [
    "chirograph keygen --out k.pem; cp k.pem copy; chirograph sign unsigned.json --domain bank.example --key k.pem -o k.pem -y; s=$?; cmp k.pem copy && exit $s",
    2,
    /k\.pem .*left alone/,
  ],
];

export const auditorsFileCases = ({ folder }) =>
  SHELL_CASES.map(([line, expected, said]) => [
    line,
    async () => {
      const cwd = mkdtempSync(join(tmpdir(), "chirograph-inputs-"));
      const copy = `cp -R "$INPUTS"/. . && chmod -R u+w . && . ./values.sh`;
      const script = `chirograph() { "$NODE" "$COMMAND" "$@"; }; ${copy}; ${line}`;
      const env = {
        PATH: process.env.PATH,
        NODE: process.execPath,
        COMMAND: COMMAND_FILE,
        INPUTS: resolve(folder, "inputs"),
      };
      const { status, stdout, stderr } = await run("sh", ["-c", script], { cwd, env });
      rmSync(cwd, { recursive: true });
      equal(status, expected);
      match(stdout + stderr, said);
    },
  ]);
