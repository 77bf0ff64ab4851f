import { basename } from "node:path";
import { Argument, type Command, Option } from "commander";
import type { DealFilter } from "../../agent/deal.js";
import { DEAL_STATES } from "../../agent/ledger/entry.js";
import { counted } from "../../core/base/display.js";
import { toHex } from "../../core/base/encoding.js";
import { InputError } from "../../core/base/errors.js";
import { readShape } from "../../core/base/shape.js";
import { DealFileShape } from "../../core/records/bundle.js";
import { STATEMENT_TYPES, type StatementType } from "../../core/records/statement/statement.js";
import { checkOutput, type Output } from "../../disk/output.js";
import { budgetLines, DEALS_CSV, dealLines, dealsCsv, dealsTable, statementLines } from "../deal-output.js";
import { exitsWith, onlyOnce, repeated, subcommand } from "../flags.js";
import { hashFile, readInput } from "../input.js";
import {
  EXIT,
  type Exit,
  type JsonOption,
  mention,
  report,
  say,
  sayJson,
  sayJsonLine,
  writeResult,
} from "../output.js";
import { type PartyFlags, servingFlag, withPartyFlags, withPartyOnce } from "../party.js";
import { agreeAndReport, type WaitFlags, withWaitFlags } from "./propose.js";

export function define(command: Command): void {
  const dealCommand = (usage: string, summary: string) =>
    withPartyFlags(subcommand(command, usage, summary)).addOption(servingFlag());
  command.addHelpText("after", "\nA deal is named by its id or its address.");
  dealCommand("list", "list the deals, newest first; with --json, one a line")
    .addOption(new Option("--state <state>", "only those in this state").choices(DEAL_STATES))
    .option("--counterparty <domain>", "only those with this party")
    .option("--since <date>", "only those from this UTC day or time on")
    .option("--until <date>", "only those up to this UTC day or time")
    .option("--csv <file>", "write a row for each deal, for the books; - for standard output")
    .action(exitsWith(list));
  dealCommand("show <deal>", "show a deal's offers, statements and payment reference").action(
    exitsWith(show),
  );
  dealCommand("budget", "show what is spent, what open offers hold, and what is left").action(
    exitsWith(budget),
  );
  withWaitFlags(
    dealCommand("accept <deal>", "sign and file the offer that awaits a decision, within the limits"),
  ).action(exitsWith(accept));
  dealCommand("decline <deal>", "say no to the offer that awaits a decision")
    .option("--reason <text>", "why; the other party can read it")
    .action(exitsWith(decline));
  dealCommand("add <deal>", "sign and file a statement about an agreed deal")
    .addArgument(new Argument("<type>", "what is stated").choices(STATEMENT_TYPES))
    .option("--text <text>", "words, which the other party can read", onlyOnce)
    .option(
      "--file <file>",
      "a file to name by its hash, which never leaves this machine; repeatable",
      repeated,
    )
    .option(
      "--payment <file>",
      'a receipt of x402, AP2, ACP or MPP, or {"protocol": …, "reference": …}',
      onlyOnce,
    )
    .action(exitsWith(add));
  dealCommand("sync", "read the recorder's feed once, and fetch the bundles that the folder lacks")
    .addHelpText(
      "after",
      "\nIt exits 1 if something was filed under this domain that this ledger never signed,\nand 2 if the feed or a bundle could not be fetched.",
    )
    .action(exitsWith(sync));
  dealCommand("export <deal>", "write the deal file, which holds the whole deal and verifies offline")
    .option("--to <file>", "where; - for standard output (default: the deal's address, ending in .deal.json)")
    .action(exitsWith(exportDeal));
}

type Flags = PartyFlags & JsonOption;

async function list(flags: Flags & DealFilter & { csv?: string }): Promise<Exit> {
  const { state, counterparty, since, until, csv } = flags;
  if (csv === "-" && flags.json)
    throw new InputError("bad_option", "--csv - and --json cannot share standard output.");
  if (csv !== undefined && csv !== "-") await checkOutput(csv, DEALS_CSV);
  return withPartyOnce(flags, async (party) => {
    const deals = await party.deals({ state, counterparty, since, until });
    if (csv !== undefined) await writeResult(csv, dealsCsv(party.domain, deals), DEALS_CSV);
    if (flags.json) deals.forEach(sayJsonLine);
    else if (csv === undefined) say(...dealsTable(deals));
    else if (csv !== "-") say(`Wrote ${counted(deals.length, "deal")} to ${csv}.`);
    return EXIT.ok;
  });
}

const show = (name: string, flags: Flags) =>
  withPartyOnce(flags, async (party) => {
    const deal = await party.deal(name);
    const awaiting = await party.awaiting(name);
    if (flags.json) sayJson(awaiting.length > 0 ? { ...deal, awaiting } : deal);
    else for (const line of dealLines(party.domain, deal, awaiting)) say(line);
    return EXIT.ok;
  });

const budget = (flags: Flags) =>
  withPartyOnce(flags, async (party) => {
    const found = await party.budget();
    report(flags, found, ...budgetLines(found));
    if (flags.limits === undefined) mention("Give --limits to see what is left.");
    return EXIT.ok;
  });

const accept = (name: string, flags: Flags & WaitFlags) =>
  withPartyOnce(flags, (party) => agreeAndReport(party, flags, (options) => party.accept(name, options)));

const decline = (name: string, flags: Flags & { reason?: string }) =>
  withPartyOnce(flags, async (party) => {
    const deal = await party.decline(name, flags.reason);
    const open = deal.open_until ? [`This party's own offer stays open until ${deal.open_until}.`] : [];
    report(flags, deal, `Declined the offer of ${deal.counterparty}.`, ...open);
    return EXIT.ok;
  });

async function add(
  name: string,
  type: StatementType,
  flags: Flags & { text?: string; file?: string[]; payment?: string },
): Promise<Exit> {
  const files = await Promise.all(
    (flags.file ?? []).map(async (path) => ({ name: basename(path), sha256: toHex(await hashFile(path)) })),
  );
  const payment = flags.payment === undefined ? undefined : await readInput(flags.payment);
  return withPartyOnce(flags, async (party) => {
    const stated = await party.state(name, { type, text: flags.text, files, payment });
    const outcome = stated.repeated ? "It was already on file, so nothing was added." : "It is filed.";
    report(flags, stated, ...statementLines(stated), `${outcome} Its bundle is ${stated.file}`);
    return EXIT.ok;
  });
}

const sync = (flags: Flags) =>
  withPartyOnce(flags, async (party) => {
    const found = await party.sync({ acknowledge: true });
    const { unknown_filings, missing_bundles } = found;
    report(
      flags,
      found,
      `Found ${counted(found.filings, "new filing")}.`,
      ...found.statements.flatMap(statementLines),
      ...(missing_bundles ? [`${counted(missing_bundles, "bundle")} could not be fetched.`] : []),
      ...unknown_filings.map(
        ({ filed_at, address }) =>
          `unknown_filing: ${address ?? "a record with another key"} was filed under ${party.domain} at ${filed_at}, and this ledger never signed it.`,
      ),
      ...(unknown_filings.length > 0
        ? ["Unless another of your programs did, the key or the domain has been stolen."]
        : []),
    );
    return unknown_filings.length > 0 ? EXIT.failed : missing_bundles ? EXIT.unchecked : EXIT.ok;
  });

const exportDeal = (name: string, flags: Flags & { to?: string }) =>
  withPartyOnce(flags, async (party) => {
    const { address, text } = await party.exportDeal(name);
    const file = flags.to ?? `${address}.deal.json`;
    const bundles = bundlesIn(text) ?? [];
    await writeResult(file, text, replacingLesserCopy(bundles));
    const waiting = bundles.filter(({ bitcoin }) => !bitcoin).length;
    if (file !== "-")
      report(
        flags,
        { file, address, bundles: bundles.length, anchored: waiting === 0 },
        `Wrote ${counted(bundles.length, "bundle")} to ${file}. Check it with \`chirograph verify\`.`,
        ...(waiting > 0
          ? [`The block of ${waiting} of them is still to come, which takes hours. Export again then.`]
          : []),
      );
    return EXIT.ok;
  });

const bundlesIn = (dealFile: string | Uint8Array) => readShape(DealFileShape, dealFile).value?.bundles;

/** A deal file is evidence, so it gives way only to one that proves all that it does. */
const replacingLesserCopy = (bundles: NonNullable<ReturnType<typeof bundlesIn>>): Output => ({
  replaces: {
    what: "an earlier export of this deal that proves no more than this one",
    recognises: (content) =>
      bundlesIn(content)?.every((earlier) =>
        bundles.some(({ note, bitcoin }) => note === earlier.note && (bitcoin || !earlier.bitcoin)),
      ) ?? false,
  },
});
