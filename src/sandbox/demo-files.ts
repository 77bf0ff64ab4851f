// The evidence that `chirograph demo` leaves behind. It replaces only that of an earlier demo.
import { existsSync, readFileSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { fromBase64 } from "../core/base/encoding.js";
import { sha256 } from "../core/base/platform.js";
import { readShape, valueOrThrow } from "../core/base/shape.js";
import { BundleShape } from "../core/records/bundle.js";
import { checkOutput, type Output, writeOutput } from "../disk/output.js";
import { SELLER } from "./demo-story.js";

const fromEarlierDemo = (recognises: (content: Buffer) => boolean): Output => ({
  replaces: { what: "from an earlier demo", recognises },
});

export function demoFilesIn(folder: string) {
  const name = join(folder, "agreement");
  const files = {
    record: `${name}.json`,
    ots: `${name}.json.ots`,
    bundle: `${name}.bundle.json`,
    deal: `${name}.deal.json`,
    policy: join(folder, "policy.txt"),
  };
  const evidence = fromEarlierDemo((content) => content.includes(`https://${SELLER}/terms`));
  // A proof names no party, so it is recognised by the hash of the record that it lies beside.
  const stampsRecord = (proof: Buffer) =>
    existsSync(files.record) && proof.includes(Buffer.from(sha256(readFileSync(files.record))));
  const outputs: Record<keyof typeof files, Output> = {
    record: evidence,
    ots: fromEarlierDemo(stampsRecord),
    bundle: evidence,
    deal: evidence,
    policy: fromEarlierDemo((content) => content.includes("simulated-witness")),
  };
  const names = ["record", "ots", "bundle", "deal", "policy"] as const;
  return {
    files,
    async check() {
      for (const each of names) await checkOutput(files[each], outputs[each]);
    },
    async save(bundle: string, deal: string, policy: string) {
      const { record, ots } = valueOrThrow(readShape(BundleShape, bundle));
      const contents = { record, ots: fromBase64(ots ?? ""), bundle, deal, policy };
      await mkdir(folder, { recursive: true });
      // The record last, since an earlier proof is recognised by the earlier record.
      for (const each of names.toReversed()) await writeOutput(files[each], contents[each], outputs[each]);
    },
  };
}
