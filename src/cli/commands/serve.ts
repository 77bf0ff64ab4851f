import { setFlagsFromString } from "node:v8";
import type { Command } from "commander";
import { type ServiceOptions, startService } from "../../../workers/service.js";
import { InputError } from "../../core/base/errors.js";
import { readSettings } from "../../server/settings.js";
import { untilSignalled } from "../exit.js";
import { exitsWith } from "../flags.js";
import { EXIT, type Exit, mention } from "../output.js";

export function define(command: Command): void {
  command
    .option("--no-workers", "take records, and leave the jobs to workers")
    .action(exitsWith(({ workers }: { workers: boolean }) => runService({ intake: true, workers })));
}

/** Longer than any request or job may take, and shorter than the 45 seconds that the manual asks for. */
const STOP_LIMIT_MS = 35_000;
/** Time for a start that is nearly done. Any step of a start may safely be cut short. */
const START_LIMIT_MS = 2000;

const exitAfter = (ms: number, status: Exit, message?: string) =>
  setTimeout(() => {
    if (message) mention(`chirograph: ${message}`);
    process.exit(status);
  }, ms).unref();

export async function runService(options: ServiceOptions): Promise<Exit> {
  const settings = readSettings(process.env);
  if (!options.intake && !settings.databaseUrl)
    throw new InputError(
      "bad_setting",
      "A separate worker needs DATABASE_URL: the embedded database serves one process only.",
    );
  // It may be on the same full disk as standard output.
  process.stderr.on("error", () => {});
  // After a spell in which requests wait for key hosts, V8 would take every request's objects for long-lived ones.
  setFlagsFromString("--no-allocation-site-pretenuring");
  const starting = startService(settings, options);
  const failure = await Promise.race([
    untilSignalled().then(() => undefined),
    starting.then(({ failed }) => failed),
  ]);
  if (failure) mention(`chirograph: ${failure}`);
  const status = failure ? EXIT.unchecked : EXIT.ok;

  const stillStarting = exitAfter(START_LIMIT_MS, EXIT.ok);
  const service = await starting;
  clearTimeout(stillStarting);
  exitAfter(
    STOP_LIMIT_MS,
    EXIT.unchecked,
    "Some work did not end in time. It will be done after the next start.",
  );
  await service.stop();
  // All that matters has ended. A fetch that was abandoned must not keep the process alive.
  exitAfter(200, status);
  return status;
}
