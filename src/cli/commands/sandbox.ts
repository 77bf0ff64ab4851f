import { once } from "node:events";
import type { Command } from "commander";
import { SIMULATED } from "../../core/ots/block-header.js";
import { checkOutput, type Output, writeOutput } from "../../disk/output.js";
import { shellWord } from "../../render/terminal.js";
import { type Playground, startPlayground } from "../../sandbox/playground.js";
import { untilSignalled } from "../exit.js";
import { portArgument, withJson } from "../flags.js";
import { type JsonOption, say, sayJsonLine } from "../output.js";

export function define(command: Command): void {
  withJson(command)
    .option("-o, --out <file>", "also write the settings here, for a shell to read")
    .option("--port <port>", "the service's port (default: a free one)", portArgument)
    .action(sandbox);
}

const BLOCK_INTERVAL_MS = 1000;
const HEADING = `# A sandbox on a ${SIMULATED}, with simulated witnesses. Nothing in it is evidence.`;
const SETTINGS_FILE: Output = {
  replaces: {
    what: "the settings of an earlier sandbox",
    recognises: (content) => content.toString().startsWith(HEADING),
  },
};

async function sandbox(flags: JsonOption & { out?: string; port?: number }): Promise<void> {
  const file = flags.out === "-" ? undefined : flags.out;
  if (file) await checkOutput(file, SETTINGS_FILE);
  const signalled = untilSignalled();
  const playground = await startPlayground(flags.port);
  const { service, url, logKey, policyFile, environment } = playground;
  const mining = setInterval(playground.sandbox.mine, BLOCK_INTERVAL_MS);
  try {
    const script = shellScript(playground);
    if (file) await writeOutput(file, `${script.join("\n")}\n`, SETTINGS_FILE);
    if (flags.json)
      sayJsonLine({ simulated: true, url, log_key: logKey, policy_file: policyFile, environment });
    else say(...script);
    const stoppedByUser = await Promise.race([
      signalled.then(() => true),
      once(service.child, "close").then(() => false),
    ]);
    if (!stoppedByUser) throw new Error(`The sandbox's service stopped: ${service.output.at(-1)}`);
  } finally {
    clearInterval(mining);
    await playground.close();
  }
}

/** Everything that is not a setting is a comment, so that the whole output can be pasted into a shell. */
function shellScript({ url, logKey, policyFile, environment }: Playground): string[] {
  // A shell does not expand the * in an assignment, and unquoted values also suit an env file.
  const word = (value: string) => (/^[\w*./:=+,-]+$/.test(value) ? value : shellWord(value));
  const settings = { ...environment, SANDBOX_LOG_KEY: logKey, SANDBOX_POLICY_FILE: policyFile };
  return [
    HEADING,
    "# Give these settings to your own programs, and any *.example domain works.",
    ...Object.entries(settings).map(([name, value]) => `export ${name}=${word(value)}`),
    "# To check a bundle: chirograph verify FILE --policy $SANDBOX_POLICY_FILE --online",
    `# The sandbox is ready at ${url}/ until you press Ctrl-C, which deletes its records.`,
  ];
}
