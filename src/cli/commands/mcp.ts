import { finished } from "node:stream/promises";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import type { Command } from "commander";
import type { PartyEvent } from "../../agent/context.js";
import type { Party } from "../../agent/party.js";
import { addSigningTools } from "../../agent/tools/signing-tools.js";
import { HttpRecorder } from "../../client/http-recorder.js";
import { identify } from "../../client/records.js";
import { InputError } from "../../core/base/errors.js";
import { keylessTools } from "../../mcp/keyless-tools.js";
import { withoutPasswords } from "../../net/urls.js";
import { explain } from "../errors.js";
import { exitsWith } from "../flags.js";
import { EXIT, type Exit, mention } from "../output.js";
import { type PartyFlags, servingFlag, withParty, withPartyFlags } from "../party.js";
import { untilSignalled } from "../signals.js";

export function define(command: Command): void {
  withPartyFlags(command, { required: false })
    .addOption(servingFlag())
    .addHelpText("after", "\nWith --domain, --key, --out and --limits, it also offers the tools that sign.")
    .action(exitsWith(mcp));
}

type McpFlags = Partial<PartyFlags> & Pick<PartyFlags, "server" | "host">;

/** Standard output carries the protocol, so everything else goes to standard error. */
async function mcp(flags: McpFlags): Promise<Exit> {
  const { domain, key, out, limits } = flags;
  if ([domain, key, out, limits].every((flag) => flag === undefined)) return serveTools(flags.server);
  if (domain === undefined || key === undefined || out === undefined)
    throw new InputError(
      "bad_option",
      "The tools that sign need all of --domain, --key, --out and --limits.",
    );
  if (limits === undefined) {
    mention("warning: the tools that sign are not offered, because there is no --limits file to bound them.");
    return serveTools(flags.server);
  }
  const onEvent = ({ message }: PartyEvent) => mention(...message.split("\n"));
  return withParty({ ...flags, domain, key, out }, { onEvent }, (party) => serveTools(flags.server, party));
}

/** Sends a record's canonical bytes, as `chirograph submit` does, since a model may have indented it. */
class CanonicalRecorder extends HttpRecorder {
  override submit(record: string | Uint8Array) {
    return super.submit(identify(record).text);
  }
}

async function serveTools(server: string, party?: Party): Promise<Exit> {
  const recorder = new CanonicalRecorder(server);
  const ended = Promise.race([finished(process.stdin), untilSignalled()]);
  const connection = serveStdio(() => {
    const toolbox = keylessTools(recorder, { explain: (error) => withoutPasswords(explain(error)) });
    if (party) addSigningTools(toolbox, party);
    return toolbox.server;
  });
  await ended;
  await connection.close();
  return EXIT.ok;
}
