import { once } from "node:events";
import { SIMULATED } from "../core/ots/block-header.js";
import { shellWord } from "../core/report/commands.js";
import { replaceFile } from "../disk/durable.js";
import { type Playground, startPlayground } from "../sandbox/playground.js";
import { EXIT, type Exit, type JsonOption, report } from "./output.js";
import { untilSignalled } from "./signals.js";

const BLOCK_INTERVAL_MS = 1000;

export async function sandbox(flags: JsonOption & { out?: string; port?: number }): Promise<Exit> {
  const signalled = untilSignalled();
  const playground = await startPlayground(flags.port);
  const { service, url, logKey, policyFile, environment } = playground;
  const mining = setInterval(playground.sandbox.mine, BLOCK_INTERVAL_MS);
  try {
    const script = shellScript(playground);
    if (flags.out) await replaceFile(flags.out, `${script.join("\n")}\n`);
    report(flags, { simulated: true, url, log_key: logKey, policy_file: policyFile, environment }, ...script);
    const stoppedByUser = await Promise.race([
      signalled.then(() => true),
      once(service.child, "close").then(() => false),
    ]);
    if (!stoppedByUser) throw new Error(`The sandbox's service stopped: ${service.output.at(-1)}`);
    return EXIT.ok;
  } finally {
    clearInterval(mining);
    await playground.close();
  }
}

/** Everything that is not a setting is a comment, so that the whole output can be pasted into a shell. */
function shellScript({ url, logKey, policyFile, environment }: Playground): string[] {
  const settings = { ...environment, SANDBOX_LOG_KEY: logKey, SANDBOX_POLICY_FILE: policyFile };
  return [
    `# A sandbox on a ${SIMULATED}, with simulated witnesses. Nothing in it is evidence.`,
    "# Give these settings to your own programs, and any *.example domain works.",
    ...Object.entries(settings).map(([name, value]) => `export ${name}=${shellWord(value)}`),
    "# To check a bundle: chirograph verify FILE --policy $SANDBOX_POLICY_FILE --online",
    `# The sandbox is ready at ${url}/ until you press Ctrl-C, which deletes its records.`,
  ];
}
