// The flags that describe a party, and the party that they open.

import { type Command, Option } from "commander";
import type * as v from "valibot";
import type { PartyEvent } from "../agent/context.js";
import { LimitsShape } from "../agent/ledger/limits.js";
import type { PartyOptions } from "../agent/options.js";
import { HeadersByDomain } from "../agent/options.js";
import { openParty, type Party, type PartyRuntime } from "../agent/party.js";
import { CompensationShape } from "../agent/profile/card.js";
import type { Signer } from "../core/base/ed25519.js";
import { InputError } from "../core/base/errors.js";
import { readShape, valueOrThrow } from "../core/base/shape.js";
import { countArgument, folderArgument, portArgument, repeated, serverFlag } from "./flags.js";
import { fromFile, readInput, readSigner } from "./input.js";
import { successionBeside } from "./key-document.js";
import { mention } from "./output.js";

export interface PartyFlags {
  domain: string;
  key: string;
  out: string;
  server: string;
  recorder?: string;
  measurer?: string;
  compensation?: string;
  witnessIntake?: string;
  headers?: string;
  conduct?: string;
  conductUrl?: string;
  limits?: string;
  store?: string;
  fileWithin?: number;
  logKey?: string[];
  host: string;
  port?: number;
}

/** `mcp` also runs with no party, so there none of these is required. */
export function withPartyFlags(command: Command, { required = true } = {}): Command {
  const essential = (flags: string, description: string) =>
    new Option(flags, description).makeOptionMandatory(required);
  return command
    .addOption(essential("--domain <domain>", "this party's domain"))
    .addOption(essential("--key <file>", "this party's private key"))
    .addOption(
      essential(
        "-o, --out <folder>",
        "the evidence folder, for bundles and all that must survive a crash",
      ).argParser(folderArgument),
    )
    .addOption(serverFlag())
    .option(
      "--recorder <domain>",
      "the domain by which records name the service (default: the server's host)",
    )
    .option("--measurer <url>", "the service whose walk this party presents (default: --server)")
    .option("--conduct <file>", "a conduct record about this party, to present in place of that walk")
    .option("--conduct-url <url>", "where its measurer publishes that record")
    .option("--compensation <file>", "who pays this agent, so that anyone can walk it under conduct-v1")
    .option("--witness-intake <url>", "where such walks may be posted")
    .option("--headers <file>", "credentials for other parties' endpoints, as { DOMAIN: { HEADER: VALUE } }")
    .option("--limits <file>", "what may be signed; whatever it does not list is refused")
    .option(
      "--store <url>",
      "keep the ledger in this PostgreSQL database, so that many machines share one budget",
    )
    .option(
      "--file-within <seconds>",
      "how long this party's offers can be filed, from 5 to 2592000 (default: 600)",
      countArgument,
    )
    .option("--log-key <key>", "a log key that you trust; repeatable (default: the service's word)", repeated)
    .option("--host <address>", "the address to serve at, with --port", "127.0.0.1");
}

export const servingFlag = () =>
  new Option(
    "--port <port>",
    "also serve this party's documents here, over plain HTTP, if nothing else does",
  ).argParser(portArgument);

/** Every other option has the flag of its own name. */
const FLAG_OF_OPTION: Record<string, string> = {
  folder: "--out",
  succession: "the key document beside --key",
  "conduct.record": "--conduct",
  "conduct.url": "--conduct-url",
};
const flagOf = (option: string) =>
  FLAG_OF_OPTION[option] ?? `--${option.replace(/[A-Z]/g, "-$&").toLowerCase()}`;

type Behaviour = Partial<Pick<PartyOptions, "decide" | "onEvent" | "signer">> &
  Pick<PartyRuntime, "background" | "answerSeconds">;

/** Runs `work` with the party that the flags describe, which serves on `port` if there is one, and closes it. */
export async function withParty<T>(
  flags: PartyFlags,
  { background, answerSeconds, ...given }: Behaviour,
  work: (party: Party, port: number | undefined) => Promise<T>,
): Promise<T> {
  const options = { ...(await optionsIn(flags, given.signer)), ...given };
  const party = await openParty(options, { environment: process.env, background, answerSeconds }).catch(
    (error) => {
      throw error.option ? new InputError(error.code, `${flagOf(error.option)}: ${error.why}`) : error;
    },
  );
  try {
    const port = flags.port === undefined ? undefined : await party.listen(flags.port, flags.host);
    return await work(party, port);
  } finally {
    await party.close();
  }
}

/** For a command that does one thing and exits. What it does itself it reports itself, so only warnings are shown. */
export function withPartyOnce<T>(
  flags: PartyFlags & { timeout?: number },
  work: (party: Party) => Promise<T>,
): Promise<T> {
  const onEvent = ({ type, message }: PartyEvent) => {
    if (type === "deferred") mention(message);
    else if (["problem", "refused", "unknown_filing"].includes(type))
      mention(...`warning: ${message}`.split("\n"));
  };
  return withParty(flags, { onEvent, background: false, answerSeconds: flags.timeout }, work);
}

async function optionsIn(flags: PartyFlags, given?: Signer): Promise<PartyOptions> {
  const { conduct, conductUrl } = flags;
  if ((conduct === undefined) !== (conductUrl === undefined))
    throw new InputError("bad_option", "Give both --conduct and --conduct-url, or neither.");
  const signer = given ?? (await readSigner(flags.key));
  return {
    domain: flags.domain,
    signer,
    succession: given ? undefined : await successionBeside(flags.key, signer.publicKey),
    measurer: flags.measurer,
    compensation: await shapedFile(flags.compensation, CompensationShape),
    witnessIntake: flags.witnessIntake,
    headers: await shapedFile(flags.headers, HeadersByDomain),
    folder: flags.out,
    store: flags.store,
    fileWithin: flags.fileWithin,
    server: flags.server,
    recorder: flags.recorder,
    logKey: flags.logKey,
    conduct: conduct === undefined ? undefined : { record: await readInput(conduct), url: conductUrl ?? "" },
    limits: await shapedFile(flags.limits, LimitsShape),
  };
}

/** An empty name, as from a variable that is not set, is an error: it must not mean that there are no limits. */
const shapedFile = async <S extends v.GenericSchema>(path: string | undefined, shape: S) =>
  path === undefined ? undefined : fromFile(path, (bytes) => valueOrThrow(readShape(shape, bytes)));
