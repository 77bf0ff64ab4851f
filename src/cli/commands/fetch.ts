import type { Command } from "commander";
import { InputError } from "../../core/base/errors.js";
import { describeSaved, saveEvidence } from "../evidence-folder.js";
import { exitsWith, folderArgument, serverFlag, withJson } from "../flags.js";
import { EXIT, type Exit, report } from "../output.js";
import { locate, type ServerFlags } from "../service-calls.js";
import { reportFailure, stageOf } from "./status.js";

export function define(command: Command): void {
  withJson(command)
    .argument("<record>")
    .addOption(serverFlag())
    .option("-o, --out <folder>", "where to put them", folderArgument, ".")
    .action(exitsWith(fetchEvidence));
}

async function fetchEvidence(target: string, flags: ServerFlags & { out: string }): Promise<Exit> {
  const { client, address, text } = await locate(target, flags);
  try {
    const status = await client.status(address);
    if (!status.filed_at)
      throw new InputError("not_ready", `There is nothing to fetch. The status is ${stageOf(status)}.`);
    const saved = await saveEvidence(await client.fetchEvidence(address, { record: text }), flags.out);
    report(flags, saved, ...describeSaved(saved));
    return EXIT.ok;
  } catch (error) {
    return reportFailure(flags, error);
  }
}
