import { existsSync, readFileSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import type { Command } from "commander";
import { ChirographClient } from "../../client/client.js";
import { fromBase64 } from "../../core/base/encoding.js";
import { sha256 } from "../../core/base/platform.js";
import { readShape, valueOrThrow } from "../../core/base/shape.js";
import { SIMULATED } from "../../core/ots/block-header.js";
import { BundleShape, DealFileShape } from "../../core/records/bundle.js";
import { checkOutput, type Output, writeOutput } from "../../disk/output.js";
import { timelineLines, verifyCommand } from "../../render/terminal.js";
import { fileMoreRecords, SELLER, Story } from "../../sandbox/demo-story.js";
import { type Playground, startPlayground } from "../../sandbox/playground.js";
import { verify, verifyBundle } from "../../verify/verify.js";
import { untilSignalled } from "../exit.js";
import { exitsWith, folderArgument, withJson } from "../flags.js";
import { EXIT, type Exit, type JsonOption, mention, say, sayJson } from "../output.js";

export function define(command: Command): void {
  withJson(command)
    .option("-o, --out <folder>", "where to leave the evidence", folderArgument, "chirograph-demo")
    .option("--keep", "leave the service up, with records to browse")
    .action(exitsWith(demo));
}

async function demo(flags: JsonOption & { out: string; keep?: boolean }): Promise<Exit> {
  const { files, check, save } = outputsIn(flags.out);
  await check();
  const narrate = flags.json ? mention : say;
  let steps = 0;
  const step = (sentence: string) => narrate(`${++steps}. ${sentence}`);
  const signalled = untilSignalled();
  const interrupted = new AbortController();
  void signalled.then(() => interrupted.abort());

  narrate(
    `Everything here runs on this machine. The witnesses are simulated, and the calendars use a ${SIMULATED}.`,
    "",
  );
  const playground = await startPlayground();
  const { service, url, logKey, policy } = playground;
  try {
    const story = new Story(playground, step, interrupted.signal);
    step(`The service is up at ${url}, on its embedded database.`);
    const [measurer] = await Promise.all([
      playground.startMeasurer("ratings.example"),
      story.showRefusalAndParking(),
    ]);
    const { address, bundle, dealFile } = await story.showDeal(measurer);
    await save(bundle, dealFile, policy);

    if (!flags.keep) await service.stop();
    const block = blocksOf(dealFile, playground);
    const trust = { policy, block, measurerKey: measurer.key };
    const [report, deal] = [await verifyBundle(bundle, trust), await verify(dealFile, trust)];
    step(
      `${flags.keep ? "An" : "The service is stopped. An"} auditor checks the deal file offline, with the log's key, a witness policy, the blocks' hashes and the key of ${measurer.domain}:`,
    );
    const withBlocks = (blocks: string[]) =>
      [`--measurer-key ${measurer.key}`, ...blocks.map((each) => `--block ${each}`)].join(" ");
    narrate(
      ...Object.entries(deal.checks).map(([name, { result }]) => `     ${name.padEnd(10)}  ${result}`),
      `   ${report.checks.domains.why}`,
      "",
      ...timelineLines(deal),
      "",
      `The deal file, and the first agreement with its .ots and its bundle, are in ${flags.out}.`,
      `To check them yourself, run these. Add --policy ${files.policy} to check the simulated witnesses too.`,
      `  npx ${verifyCommand(files.deal, logKey, withBlocks(block))}`,
      `  npx ${verifyCommand(files.bundle, logKey, withBlocks(block.slice(0, 1)))}`,
    );
    const links = flags.keep
      ? [
          `${url}/agreement/${address}`,
          ...(await fileMoreRecords(
            new ChirographClient(url, { signal: interrupted.signal }),
            playground.sandbox,
          )),
        ]
      : [];
    if (flags.json)
      sayJson({
        simulated: true,
        url,
        files,
        log_key: logKey,
        measurer_key: measurer.key,
        blocks: block,
        links,
        report,
        deal_report: deal,
      });
    if (flags.keep) {
      narrate(
        "",
        `The service stays up at ${url}/ until you press Ctrl-C. Some of its records:`,
        ...links.map((link) => `  ${link}`),
      );
      await signalled;
    }
    return EXIT[report.result === "ok" ? deal.result : report.result];
  } finally {
    await playground.close();
  }
}

/** As HEIGHT:HASH. The auditor looks each hash up in the chain, and does not take it from the file. */
function blocksOf(dealFile: string, { sandbox }: Playground): string[] {
  const heights = valueOrThrow(readShape(DealFileShape, dealFile)).bundles.flatMap(
    ({ bitcoin }) => bitcoin?.height ?? [],
  );
  return [...new Set(heights)].map((height) => `${height}:${sandbox.chain.headers.get(height)?.hash}`);
}

const fromEarlierDemo = (recognises: (content: Buffer) => boolean): Output => ({
  replaces: { what: "from an earlier demo", recognises },
});

function outputsIn(folder: string) {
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
