// What several commands' flags have in common.
import { existsSync, statSync } from "node:fs";
import { type Command, InvalidArgumentError, Option } from "commander";
import { parseInstant } from "../core/base/instant.js";
import { type ConfirmedBlock, parseBlock } from "../verify/trust.js";
import type { Exit } from "./output.js";

/** For an action that can end with another exit status than 0. An error sets the status by itself. */
export const exitsWith =
  <Args extends unknown[]>(action: (...args: Args) => Promise<Exit>) =>
  async (...args: Args) => {
    process.exitCode = await action(...args);
  };

export const withJson = (command: Command) => command.option("--json", "print the result as JSON");

/** A command under another, such as `ots info`. */
export const subcommand = (parent: Command, usage: string, summary: string) =>
  withJson(parent.command(usage).description(summary));

export const serverFlag = () =>
  new Option("--server <url>", "the service").env("CHIROGRAPH_URL").default("http://127.0.0.1:8080");

export const blockFlag = () =>
  new Option(
    "--block <height:hash>",
    "a block that you looked up in a source you trust; repeatable",
  ).argParser((text, earlier: ConfirmedBlock[] = []) => [...earlier, blockArgument(text)]);

export const logKeyFlag = () =>
  new Option(
    "--log-key <key>",
    "a log's verifier key that you trust, or KEY@HEIGHT to trust it up to a block; repeatable",
  ).argParser(repeated);

export const policyFlag = () =>
  new Option("--policy <file>", "your witness policy; its log lines count as log keys").argParser(onlyOnce);

function blockArgument(text: string): ConfirmedBlock {
  const block = parseBlock(text);
  if (!block)
    throw new InvalidArgumentError("Write the block as HEIGHT:HASH, with the hash in 64 hex digits.");
  return block;
}

export function timeArgument(text: string): string {
  if (!parseInstant(text))
    throw new InvalidArgumentError("Write an RFC 3339 time with a zone, such as 2026-10-01T09:30:00Z.");
  return text;
}

export function countArgument(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError("Write a whole number.");
  return Number(text);
}

export function portArgument(text: string): number {
  if (!/^\d{1,5}$/.test(text) || Number(text) > 65_535)
    throw new InvalidArgumentError("Write a port from 0 to 65535.");
  return Number(text);
}

/** A folder to write in. */
export function folderArgument(text: string): string {
  if (text === "-" || text === "") throw new InvalidArgumentError("Name a folder.");
  // Now, and not after a record has been filed.
  if (existsSync(text) && !statSync(text).isDirectory())
    throw new InvalidArgumentError("It is a file. Name a folder.");
  return text;
}

export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

/** By default a second value would replace the first in silence. */
export function onlyOnce(value: string, earlier: string | undefined): string {
  if (earlier !== undefined) throw new InvalidArgumentError("It can be given only once.");
  return value;
}

export const once =
  <T>(parse: (text: string) => T) =>
  (text: string, earlier: T | undefined) =>
    parse(onlyOnce(text, earlier?.toString()));
