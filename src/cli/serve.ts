import { InputError } from "../core/base/errors.js";
import { type ServiceOptions, startService } from "../server/service.js";
import { readSettings } from "../server/settings.js";
import { EXIT, type Exit } from "./output.js";
import { untilSignalled } from "./signals.js";

async function run(options: ServiceOptions): Promise<Exit> {
  const settings = readSettings(process.env);
  if (!options.intake && !settings.databaseUrl)
    throw new InputError(
      "bad_setting",
      "A separate worker needs DATABASE_URL: the embedded database serves one process only.",
    );
  // From before the start, so that a signal sent on seeing "ready" cannot be too early.
  const signalled = untilSignalled();
  const service = await startService(settings, options);
  await signalled;
  await service.stop();
  // All that matters has ended. A fetch that was given up on must not hold the process.
  setTimeout(() => process.exit(), 200).unref();
  return EXIT.ok;
}

export const serve = ({ workers }: { workers: boolean }): Promise<Exit> => run({ intake: true, workers });
export const worker = (): Promise<Exit> => run({ intake: false, workers: true });
