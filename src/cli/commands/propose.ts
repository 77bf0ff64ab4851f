import { setTimeout as sleep } from "node:timers/promises";
import { type Command, Option } from "commander";
import { DeclinedError } from "../../agent/errors.js";
import type { Agreed, ProposeOptions } from "../../agent/exchange/proposer.js";
import type { NewDealRequest, ProposalRequest } from "../../agent/exchange/request.js";
import type { Party } from "../../agent/party.js";
import { priceInWords } from "../../agent/tools/results.js";
import { deadlineIn } from "../../agent/waiting.js";
import { InputError, naming } from "../../core/base/errors.js";
import { describeBlock } from "../../core/ots/block-header.js";
import { readPayment } from "../../core/payments/read.js";
import { readDomain } from "../../core/records/look-up.js";
import { verifyCommand } from "../../render/terminal.js";
import { reportError } from "../exit.js";
import { countArgument, exitsWith, onlyOnce, withJson } from "../flags.js";
import { fromFile, jsonObjectIn, readInput } from "../input.js";
import { EXIT, type Exit, type JsonOption, report } from "../output.js";
import { type PartyFlags, servingFlag, withPartyFlags, withPartyOnce } from "../party.js";

export function define(command: Command): void {
  withWaitFlags(withPartyFlags(withJson(command)))
    .option("--to <domain>", "the other party")
    .addOption(new Option("--role <role>", "this party's role").choices(["payer", "payee", "peer"]))
    .option("--terms <file>", "the terms, as a JSON object", onlyOnce)
    .addOption(
      new Option("--publication <who>", "who may read it (default: whoever knows its address)").choices([
        "public",
        "private",
      ]),
    )
    .option("--id <text>", "your name for this order, which ends in at most one agreement", onlyOnce)
    .addOption(
      new Option("--amends <deal>", "replace this deal's agreement; only --terms is then needed").conflicts(
        "ends",
      ),
    )
    .option("--ends <deal>", "close this deal")
    .option("--disclosure <file>", "a copy of the page at disclosure_url, to pin and send along", onlyOnce)
    .option("--upstream <file>", "the receipt of a payment that was made beforehand", onlyOnce)
    .addOption(servingFlag())
    .addHelpText(
      "after",
      "\nExit status: 0 agreed and saved; 1 declined, over the limits, or the id is used; 2 no answer yet, or bad usage.\nAfter no answer, run the same command again: that makes no second agreement.",
    )
    .action(exitsWith(propose));
}

export interface WaitFlags {
  waitAnchored?: boolean;
  timeout?: number;
}

export const withWaitFlags = (command: Command): Command =>
  command
    .option("--wait-anchored", "wait until the bundle has its block, which takes hours")
    .option(
      "--timeout <seconds>",
      "give up after this long (default: 45 for the answer, and 45 for the bundle)",
      countArgument,
    );

type Flags = PartyFlags & JsonOption & WaitFlags;
type ProposeFlags = Flags &
  Partial<Pick<NewDealRequest, "to" | "role" | "publication" | "id" | "amends" | "ends">> &
  Partial<Record<"terms" | "disclosure" | "upstream", string>>;

/** How long the command stays to complete earlier bundles in its folder, before it starts its own. */
const CATCH_UP_SECONDS = 3;

async function propose(flags: ProposeFlags): Promise<Exit> {
  const request = await requestIn(flags);
  return withPartyOnce(flags, async (party) => {
    // Not afterwards: a run that is killed between its outcome and its exit could be repeated as a second deal.
    await Promise.race([party.catchUp(), sleep(CATCH_UP_SECONDS * 1000, undefined, { ref: false })]);
    return agreeAndReport(party, flags, (options) => party.propose(request, options));
  });
}

async function requestIn(flags: ProposeFlags): Promise<ProposalRequest> {
  const { to, role, publication, id, amends, ends, terms, disclosure, upstream } = flags;
  const needed = ends !== undefined ? {} : amends !== undefined ? { terms } : { to, role, terms };
  const missing = Object.entries(needed).flatMap(([name, value]) => (value === undefined ? `--${name}` : []));
  if (missing.length > 0) throw new InputError("bad_option", `This proposal needs ${missing.join(" and ")}.`);
  // The party checks the terms, and names what is wrong with them.
  return {
    to: to === undefined ? undefined : await naming("--to", () => readDomain(to)),
    role,
    publication,
    id,
    amends,
    ends,
    terms: terms === undefined ? undefined : await fromFile(terms, jsonObjectIn),
    disclosure: disclosure === undefined ? undefined : await readInput(disclosure),
    upstream: upstream === undefined ? undefined : await fromFile(upstream, readPayment),
  } as ProposalRequest;
}

/** Makes a call that ends in an agreement, and prints how it ended. */
export async function agreeAndReport(
  party: Party,
  flags: Flags,
  call: (options: ProposeOptions) => Promise<Agreed>,
): Promise<Exit> {
  const { timeout, waitAnchored } = flags;
  const signal =
    timeout === undefined ? undefined : deadlineIn(timeout, "Run the same command again to resume.");
  try {
    const agreed = await call({ until: waitAnchored ? "anchored" : "filed", signal });
    const { address, logKey, bundle: _, ...rest } = agreed;
    report(flags, { canonical_sha256: address, log_key: logKey, ...rest }, ...describe(party, agreed, flags));
    return EXIT.ok;
  } catch (error) {
    const offer = error instanceof Error && "offer" in error ? error.offer : null;
    const answer = error instanceof DeclinedError && { reason: error.reason, counter: error.counter };
    return reportError(flags, error, { offer, ...answer });
  }
}

function describe({ domain }: Party, agreed: Agreed, flags: Flags): string[] {
  const { deal, file, logKey, bundle } = agreed;
  const { checks, block } = agreed.report;
  return [
    `Agreed with ${deal.counterparty}. ${deal.ended ? "The deal has ended." : priceInWords(domain, deal)}`,
    `The deal's id is ${deal.id}`,
    ...Object.entries(checks).map(([name, { result }]) => `  ${result.padEnd(9)}  ${name}`),
    ...(flags.logKey
      ? []
      : ["The log key is the one that the service announces. To trust only your own, give --log-key."]),
    block
      ? `The record existed by ${describeBlock(block)}.`
      : JSON.parse(bundle).bitcoin
        ? "The bundle names a block, which the command below looks up."
        : "The block takes hours. After that, `deal sync` or a running `agent` adds it to the bundle.",
    "To check the bundle:",
    `  ${verifyCommand(file, logKey, "--online")}`,
  ];
}
