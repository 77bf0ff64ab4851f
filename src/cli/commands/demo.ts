import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Command } from "commander";
import { ChirographClient } from "../../client/client.js";
import { fromBase64 } from "../../core/base/encoding.js";
import { readShape, valueOrThrow } from "../../core/base/shape.js";
import { SIMULATED } from "../../core/ots/block-header.js";
import { BundleShape } from "../../core/records/bundle.js";
import { verifyCommand } from "../../render/commands.js";
import { cosignedBundle, showRefusalAndParking, showTwoAgents } from "../../sandbox/demo-story.js";
import { fileMoreRecords } from "../../sandbox/more-records.js";
import { startPlayground } from "../../sandbox/playground.js";
import { verifyBundle } from "../../verify/verify.js";
import { exitsWith, folderArgument, withJson } from "../flags.js";
import { EXIT, type Exit, type JsonOption, mention, say, sayJson } from "../output.js";
import { untilSignalled } from "../signals.js";

export function define(command: Command): void {
  withJson(command)
    .option("-o, --out <folder>", "where to leave the evidence", folderArgument, "chirograph-demo")
    .option("--keep", "leave the service up, with records to browse")
    .action(exitsWith(demo));
}

async function demo(flags: JsonOption & { out: string; keep?: boolean }): Promise<Exit> {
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
  const { sandbox, service, url, logKey, policy } = playground;
  try {
    const client = new ChirographClient(url, { signal: interrupted.signal });
    step(`The service is up at ${url}, on its embedded database.`);
    await showRefusalAndParking(client, sandbox, step);
    const address = await showTwoAgents(playground, step, interrupted.signal);
    const bundle = await cosignedBundle(client, address, step);
    const { files, height } = await save(flags.out, bundle, policy);

    if (!flags.keep) await service.stop();
    // The auditor looks the block up in the chain, and does not take it from the bundle.
    const hash = sandbox.chain.headers.get(height)?.hash ?? "";
    const report = await verifyBundle(bundle, { policy, block: { height, hash } });
    step(
      `${flags.keep ? "An" : "The service is stopped. An"} auditor checks the bundle offline, with the log's key, a witness policy and the block's hash:`,
    );
    narrate(
      ...Object.entries(report.checks).map(([name, { result }]) => `     ${name.padEnd(10)}  ${result}`),
      `   It is cosigned by ${report.witnesses.map(({ name }) => name).join(", ")}.`,
      "",
      `The record, its .ots and its bundle are in ${flags.out}.`,
      `To check them yourself, run this. Add --policy ${files.policy} to check the simulated witnesses too.`,
      `  npx ${verifyCommand(files.bundle, logKey, `--block ${height}:${hash}`)}`,
    );
    const links = flags.keep
      ? [`${url}/agreement/${address}`, ...(await fileMoreRecords(client, sandbox))]
      : [];
    if (flags.json) sayJson({ simulated: true, url, files, log_key: logKey, links, report });
    if (flags.keep) {
      narrate(
        "",
        `The service stays up at ${url}/ until you press Ctrl-C. Some of its records:`,
        ...links.map((link) => `  ${link}`),
      );
      await signalled;
    }
    return EXIT[report.verdict];
  } finally {
    await playground.close();
  }
}

async function save(folder: string, text: string, policy: string) {
  const { record, ots, bitcoin } = valueOrThrow(readShape(BundleShape, text));
  if (!ots || !bitcoin) throw new Error("The bundle of an anchored record has no block.");
  const name = join(folder, "agreement");
  const files = {
    record: `${name}.json`,
    ots: `${name}.json.ots`,
    bundle: `${name}.bundle.json`,
    policy: join(folder, "policy.txt"),
  };
  await mkdir(folder, { recursive: true });
  await Promise.all([
    writeFile(files.record, record),
    writeFile(files.ots, fromBase64(ots)),
    writeFile(files.bundle, text),
    writeFile(files.policy, policy),
  ]);
  return { files, height: bitcoin.height };
}
