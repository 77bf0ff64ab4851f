import type { Command } from "commander";
import { quoted, thousands } from "../../core/base/display.js";
import { placeOf } from "../../server/operator/access.js";
import { addToken, listTokens, revokeToken } from "../../server/operator/tokens.js";
import { countArgument, subcommand } from "../flags.js";
import { operatorSettings } from "../operator.js";
import { inColumns, type JsonOption, mention, report } from "../output.js";

export function define(command: Command): void {
  subcommand(command, "add <name>", "make a token, and print it once")
    .option(
      "--rate-limit <count>",
      "its requests a minute, or 0 for no limit (default: the service's RATE_LIMIT)",
      countArgument,
    )
    .action(add);
  subcommand(command, "revoke <name>", "stop a token from filing, at once").action(revoke);
  subcommand(command, "list", "show each token's limit and its count of filings").action(list);
}

async function add(given: string, flags: JsonOption & { rateLimit?: number }): Promise<void> {
  const name = given.trim();
  const { rateLimit = null } = flags;
  const settings = operatorSettings();
  const { token, hasLog } = await addToken(settings, name, rateLimit);
  report(flags, { name, token, rate_limit: rateLimit }, token);
  if (!flags.json) mention("This token is not shown again. Its holder sets it as CHIROGRAPH_TOKEN.");
  if (!hasLog)
    mention(
      `warning: No service has run on ${placeOf(settings)} yet. If yours is running, it does not know this token: set DATA_DIR and DATABASE_URL as it has them.`,
    );
}

async function revoke(given: string, flags: JsonOption): Promise<void> {
  const name = given.trim();
  await revokeToken(operatorSettings(), name);
  report(flags, { name, revoked: true }, `Revoked the token ${quoted(name)}.`);
}

async function list(flags: JsonOption): Promise<void> {
  const tokens = await listTokens(operatorSettings());
  const thisMonth = new Date().toISOString().slice(0, 7);
  const rows = tokens.map((token) => [
    token.name,
    token.revoked_at ? `revoked ${token.revoked_at.slice(0, 10)}` : "valid",
    token.rate_limit === null
      ? "RATE_LIMIT"
      : token.rate_limit === 0
        ? "none"
        : `${thousands(token.rate_limit)} a minute`,
    thousands(token.filings),
    thousands(token.filings_by_month[thisMonth] ?? 0),
  ]);
  const lines = inColumns([["name", "state", "rate limit", "filings", "this month"], ...rows]);
  report(flags, { tokens }, ...(tokens.length > 0 ? lines : ["There are no tokens."]));
}
