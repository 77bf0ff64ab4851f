import type { Command } from "commander";
import { ChirographClient } from "../../client/client.js";
import { readShape, valueOrThrow } from "../../core/base/shape.js";
import { SIMULATED } from "../../core/ots/block-header.js";
import { DealFileShape } from "../../core/records/bundle.js";
import { timelineLines, verifyCommand } from "../../render/terminal.js";
import { demoFilesIn } from "../../sandbox/demo-files.js";
import { fileMoreRecords, Story } from "../../sandbox/demo-story.js";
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
  const { files, check, save } = demoFilesIn(flags.out);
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
