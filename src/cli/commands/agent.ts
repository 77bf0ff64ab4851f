import { setMaxListeners } from "node:events";
import type { Command } from "commander";
import type { PartyEvent } from "../../agent/context.js";
import { decideByCommand } from "../decide-command.js";
import { untilSignalled } from "../exit.js";
import { exitsWith, portArgument } from "../flags.js";
import { EXIT, type Exit, type JsonOption, say, sayJsonLine } from "../output.js";
import { type PartyFlags, withParty, withPartyFlags } from "../party.js";

export function define(command: Command): void {
  withPartyFlags(command)
    .requiredOption("--decide <command>", "gets each proposal as JSON on standard input, and decides on it")
    .requiredOption("--port <port>", "serve plain HTTP here, for a TLS proxy in front", portArgument)
    .option("--json", "print one line of JSON for each event")
    .addHelpText(
      "after",
      `
The --decide command exits 0 to sign. Otherwise it exits 1, and prints one of these:
  a reason               declines
  {"counter": {TERMS}}   declines, and offers other terms
  {"defer": true}        leaves it to \`chirograph deal accept\` or \`decline\`
If it prints nothing, nothing is decided. \`--decide false\` declines everything.`,
    )
    .action(exitsWith(agent));
}

async function agent(flags: PartyFlags & JsonOption & { decide: string }): Promise<Exit> {
  const signalled = untilSignalled();
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  const log = (event: PartyEvent | { type: "ready"; message: string; url: string }) => {
    const time = new Date().toISOString();
    if (flags.json) sayJsonLine({ time, ...event });
    else say(`${time} ${event.message}`);
  };

  const decide = decideByCommand(flags.decide, stopping.signal);
  return withParty(flags, { decide, onEvent: log }, async ({ domain }, port) => {
    const url = `http://${flags.host.includes(":") ? `[${flags.host}]` : flags.host}:${port}`;
    log({
      type: "ready",
      url,
      message: `${domain} is ready at ${url}, which https://${domain} must lead to.`,
    });
    await signalled;
    stopping.abort();
    return EXIT.ok;
  });
}
