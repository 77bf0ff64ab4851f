import type { Command } from "commander";
import { type SavedFiles, saveEvidence } from "../../auditor/evidence-folder.js";
import { counted } from "../../core/base/display.js";
import { InputError } from "../../core/base/errors.js";
import { exitsWith, folderArgument, serverFlag, withJson } from "../flags.js";
import { EXIT, type Exit, type OptionalLine, report } from "../output.js";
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

export function describeSaved({ files, pinned, anchored, verify }: SavedFiles): OptionalLine[] {
  const saved = new Set([...Object.values(files), ...pinned.map(({ file }) => file)]);
  const missing = pinned.filter(({ file }) => !file).length;
  const pending = files.ots
    ? "It is not anchored yet. Fetch it again later, or run `chirograph ots upgrade` on the bundle."
    : "It is not stamped yet, so there is no .ots. Fetch it again in a minute or two.";
  return [
    ...[...saved].map((file) => file && `Saved ${file}`),
    missing > 0 &&
      `The service does not hold ${missing} of the ${counted(pinned.length, "file")} that the record pins. \`chirograph submit --attach\` adds them.`,
    !anchored && pending,
    "",
    "Keep this command with the bundle. Its log key is what the service says its key is:",
    `  ${verify}`,
  ];
}
