import type { Command } from "commander";
import { exitsWith } from "../flags.js";
import { runService } from "./serve.js";

export function define(command: Command): void {
  command.action(exitsWith(() => runService({ intake: false, workers: true })));
}
