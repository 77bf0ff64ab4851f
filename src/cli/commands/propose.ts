import { setTimeout as sleep } from "node:timers/promises";
import { type Command, Option } from "commander";
import type { PartyEvent } from "../../agent/context.js";
import { DeclinedError } from "../../agent/errors.js";
import type { SavedEvidence } from "../../agent/exchange/filing.js";
import type { NewDealRequest, Terms } from "../../agent/exchange/request.js";
import { LimitError } from "../../agent/ledger/limits.js";
import { counted } from "../../core/base/display.js";
import { naming } from "../../core/base/errors.js";
import { describeBlock } from "../../core/ots/block-header.js";
import { readDomain } from "../../core/records/look-up.js";
import { Unreachable } from "../../net/unreachable.js";
import { verifyCommand } from "../../render/commands.js";
import { DoesNotHold } from "../errors.js";
import { countArgument, exitsWith, withJson } from "../flags.js";
import { fromFile, jsonObjectIn } from "../input.js";
import { EXIT, type Exit, type JsonOption, mention, report } from "../output.js";
import { type PartyFlags, servingFlag, withParty, withPartyFlags } from "../party.js";

export function define(command: Command): void {
  withPartyFlags(withJson(command))
    .requiredOption("--to <domain>", "the other party")
    .addOption(
      new Option("--role <role>", "this party's role")
        .choices(["payer", "payee", "peer"])
        .makeOptionMandatory(),
    )
    .requiredOption("--terms <file>", "the terms, as a JSON object")
    .addOption(
      new Option("--publication <who>", "who may read it (default: whoever knows its address)").choices([
        "public",
        "private",
      ]),
    )
    .option(
      "--id <text>",
      "your name for this deal: running the same command again makes no second agreement",
    )
    .option("--wait-anchored", "wait until the bundle has its block, which takes hours")
    .option(
      "--timeout <seconds>",
      "give up after this long (default: 45 for the answer, and 45 for the bundle)",
      countArgument,
    )
    .addOption(servingFlag())
    .addHelpText(
      "after",
      "\nExit status: 0 agreed and saved; 1 declined; 2 no answer, or bad usage.\nAfter no answer, run the same command again: it resends the same offer.",
    )
    .action(exitsWith(propose));
}

type ProposeFlags = PartyFlags &
  JsonOption &
  Omit<NewDealRequest, "terms"> & { terms: string; waitAnchored?: boolean; timeout?: number };

/** How long the command stays to complete earlier bundles in its folder, before it starts its own. */
const CATCH_UP_SECONDS = 3;
/** A timer of over 24 days would fire at once. */
const MAX_TIMEOUT_SECONDS = 2_000_000;

async function propose(flags: ProposeFlags): Promise<Exit> {
  const { role, publication, id } = flags;
  const to = await naming("--to", () => readDomain(flags.to));
  // `propose` checks the terms, and names what is wrong with them.
  const terms = (await fromFile(flags.terms, jsonObjectIn)) as Terms;
  const onEvent = ({ type, message }: PartyEvent) => type === "declined" || mention(...message.split("\n"));

  return withParty(flags, { onEvent, background: false }, async (party) => {
    // Not afterwards: a run that is killed between its outcome and its exit could be repeated as a second deal.
    await Promise.race([party.catchUp(), sleep(CATCH_UP_SECONDS * 1000, undefined, { ref: false })]);
    const until = flags.waitAnchored ? "anchored" : "filed";
    const signal =
      flags.timeout === undefined
        ? undefined
        : AbortSignal.timeout(Math.min(flags.timeout, MAX_TIMEOUT_SECONDS) * 1000);
    const evidence = await party
      .propose({ to, role, terms, publication, id }, { until, signal })
      .catch((error) => {
        if (signal?.aborted)
          throw new Unreachable(
            `There was no outcome in ${counted(flags.timeout ?? 0, "second")}. Run the same command again to resume.`,
          );
        throw error instanceof DeclinedError || error instanceof LimitError
          ? new DoesNotHold(error.message)
          : error;
      });
    const { address, logKey, bundle: _, ...rest } = evidence;
    report(
      flags,
      { canonical_sha256: address, log_key: logKey, ...rest },
      `Agreed with ${to}.`,
      ...describe(evidence, flags),
    );
    return EXIT.ok;
  });
}

function describe({ file, logKey, report: { checks, block } }: SavedEvidence, flags: ProposeFlags): string[] {
  return [
    ...Object.entries(checks).map(([name, { result }]) => `  ${result.padEnd(9)}  ${name}`),
    ...(flags.logKey
      ? []
      : ["The log key is the one that the service announces. To trust only your own, give --log-key."]),
    block
      ? `The record existed by ${describeBlock(block)}.`
      : checks.time.needs?.input === "block"
        ? "The bundle names a block, which the command below looks up."
        : "The block takes hours. After that, `agent`, `mcp` or `propose` with this folder adds it to the bundle.",
    "To check the bundle:",
    `  ${verifyCommand(file, logKey, "--online")}`,
  ];
}
