#!/usr/bin/env node
import { Command, CommanderError } from "commander";
import { withoutPasswords } from "../net/urls.js";
import { explain } from "./errors.js";
import { addAuditorCommands } from "./flags/auditors.js";
import { addFilingCommands } from "./flags/filing.js";
import { addLogAndProofCommands } from "./flags/logs-and-proofs.js";
import { addMerchantCommands } from "./flags/merchants.js";
import { addOperatorCommands } from "./flags/operators.js";
import { addPartyCommands } from "./flags/parties.js";
import { EXIT, mention, sayJson } from "./output.js";

/** Supplied by the build. */
declare const PACKAGE_VERSION: string;

const program = new Command("chirograph")
  .description("File, anchor and verify co-signed agreements and Symbolon receipts.")
  .version(PACKAGE_VERSION)
  .addHelpText(
    "after",
    "\nExit status: 0 holds; 1 does not; 2 could not be fully checked, or bad usage.\nA file named - is standard input.",
  )
  .configureOutput({ outputError: (text, write) => write(withoutPasswords(text)) })
  .exitOverride();

addPartyCommands(program);
addFilingCommands(program);
addAuditorCommands(program);
addLogAndProofCommands(program);
addMerchantCommands(program);
addOperatorCommands(program);

// As when piped into `head`.
process.stdout.on("error", () => {});

program.parseAsync().catch((error) => {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.unchecked;
  } else {
    // By name: the build gives this file its own copy of the class.
    const isVerdict = error.name === "DoesNotHold";
    const why = withoutPasswords(explain(error));
    mention(...`chirograph: ${why}`.split("\n"));
    if (process.argv.includes("--json"))
      sayJson({ error: isVerdict ? "does_not_hold" : "could_not_check", why });
    process.exitCode = isVerdict ? EXIT.failed : EXIT.unchecked;
  }
});
