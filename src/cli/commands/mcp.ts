import { homedir } from "node:os";
import { isAbsolute } from "node:path";
import { finished } from "node:stream/promises";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import type { Command } from "commander";
import type { PartyEvent } from "../../agent/context.js";
import type { Party } from "../../agent/party.js";
import { addLedgerTools } from "../../agent/tools/ledger-tools.js";
import { addSigningTools, TOOL_SECONDS } from "../../agent/tools/signing-tools.js";
import { bundlePath, readSavedBundle } from "../../auditor/evidence-folder.js";
import { HttpRecorder } from "../../client/http-recorder.js";
import { InputError } from "../../core/base/errors.js";
import { keylessTools } from "../../mcp/keyless-tools.js";
import { withoutPasswords } from "../../net/urls.js";
import { explain, untilSignalled } from "../exit.js";
import { exitsWith } from "../flags.js";
import { readSigner } from "../input.js";
import { EXIT, type Exit, mention } from "../output.js";
import { type PartyFlags, servingFlag, withParty, withPartyFlags } from "../party.js";

export function define(command: Command): void {
  withPartyFlags(command, { required: false })
    .addOption(servingFlag())
    .addHelpText(
      "after",
      "\nWith --domain, --key, --out and --limits, it also offers a party's tools.\nEvery path must be absolute, or start with ~.",
    )
    .action(exitsWith(mcp));
}

type McpFlags = Partial<PartyFlags> & Pick<PartyFlags, "server" | "host">;

const PATH_FLAGS = ["key", "out", "limits", "conduct", "compensation", "headers"] as const;

/** An MCP client starts this command in a folder of its own choice, and with no shell to expand a `~`. */
function withAbsolutePaths(flags: McpFlags): McpFlags {
  const paths = PATH_FLAGS.flatMap((name) => {
    const path = flags[name]?.replace(/^~(?=$|[/\\])/, homedir);
    if (path === undefined) return [];
    if (isAbsolute(path)) return [[name, path]];
    throw new InputError(
      "bad_option",
      `--${name} needs an absolute path, or one that starts with ~/, because an MCP client can start this command in any folder.`,
    );
  });
  return { ...flags, ...Object.fromEntries(paths) };
}

/** Standard output carries the protocol, so everything else goes to standard error. */
async function mcp(given: McpFlags): Promise<Exit> {
  const flags = withAbsolutePaths(given);
  const { domain, key, out, limits } = flags;
  if ([domain, key, out, limits].every((flag) => flag === undefined)) return serveTools(flags.server);
  if (domain === undefined || key === undefined || out === undefined)
    throw new InputError(
      "bad_option",
      "The tools that sign need all of --domain, --key, --out and --limits.",
    );
  if (limits === undefined) {
    await readSigner(key);
    mention("warning: the tools that sign are not offered, because there is no --limits file to bound them.");
    return serveTools(flags.server);
  }
  const onEvent = ({ message }: PartyEvent) => mention(...message.split("\n"));
  // A proposal that is within the limits waits in the ledger, for the model to accept or decline.
  const decide = () => ({ defer: true }) as const;
  return withParty(
    { ...flags, domain, key, out },
    { onEvent, decide, answerSeconds: TOOL_SECONDS.answer },
    (party) => serveTools(flags.server, party, out),
  );
}

class FolderAwareRecorder extends HttpRecorder {
  constructor(
    server: string,
    private readonly folder: string | undefined,
  ) {
    super(server);
  }

  /** A private record's bundle is given only for its text, which the party's folder holds. */
  override async bundle(...[address, options]: Parameters<HttpRecorder["bundle"]>) {
    const saved =
      this.folder === undefined ? undefined : await readSavedBundle(bundlePath(this.folder, address));
    return super.bundle(address, { ...options, record: options?.record ?? saved?.record });
  }
}

async function serveTools(server: string, party?: Party, folder?: string): Promise<Exit> {
  const recorder = new FolderAwareRecorder(server, folder);
  const ended = Promise.race([finished(process.stdin), untilSignalled()]);
  const connection = serveStdio(() => {
    const toolbox = keylessTools(recorder, { explain: (error) => withoutPasswords(explain(error)) });
    if (party) for (const add of [addSigningTools, addLedgerTools]) add(toolbox, party);
    return toolbox.server;
  });
  await ended;
  await connection.close();
  return EXIT.ok;
}
