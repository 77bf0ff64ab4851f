import type { Command } from "commander";
import { fetchWalk, measurerAt } from "../../agent/profile/own-walk.js";
import { readWalk, walkInWords } from "../../core/conduct/walk.js";
import { readDomain } from "../../core/records/look-up.js";
import { checkOutput } from "../../disk/output.js";
import { exitsWith, serverFlag, subcommand } from "../flags.js";
import { EXIT, type Exit, type JsonOption, report, writeResult } from "../output.js";

export function define(command: Command): void {
  subcommand(command, "get <domain>", "save a measurer's signed walk of a domain whose agent card names it")
    .addOption(serverFlag())
    .option("--measurer <url>", "the service that makes the walk (default: --server)")
    .option("-o, --out <file>", "where to save it (default: DOMAIN.walk.json)")
    .addHelpText(
      "after",
      "\nExit status: 0 saved; 1 saved, but an assertion did not hold; 2 no walk, or bad usage.",
    )
    .action(exitsWith(get));
}

async function get(
  given: string,
  flags: JsonOption & { server: string; measurer?: string; out?: string },
): Promise<Exit> {
  const domain = readDomain(given);
  const file = flags.out ?? `${domain}.walk.json`;
  const recognises = async (content: Buffer) => (await readWalk(content))?.subject === domain;
  const output = { replaces: { what: `a walk of ${domain}`, recognises } };
  if (file !== "-") await checkOutput(file, output);

  const { wrapper, walk, url } = await fetchWalk(measurerAt(flags.measurer ?? flags.server), { domain });
  await writeResult(file, `${JSON.stringify(wrapper)}\n`, output);
  if (file !== "-")
    report(
      flags,
      { file, url, walk },
      ...walkInWords(walk),
      "To present it, give the party:",
      `  --conduct ${file} --conduct-url ${url}`,
    );
  return walk.held === walk.applied ? EXIT.ok : EXIT.failed;
}
