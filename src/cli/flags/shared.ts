import { type Command, Option } from "commander";
import type { Exit } from "../output.js";

/** A command's code is loaded only when it runs, so that `verify` starts quickly. */
export const lazily =
  <Args extends unknown[]>(load: () => Promise<(...args: Args) => Promise<Exit>>) =>
  async (...args: Args) => {
    process.exitCode = await (await load())(...args);
  };

export const withResult = (parent: Command, usage: string, description: string) =>
  parent.command(usage).description(description).option("--json", "print the result as JSON");

export const server = () =>
  new Option("--server <url>", "the service").env("CHIROGRAPH_URL").default("http://127.0.0.1:8080");
