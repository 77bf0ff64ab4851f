import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { InputError } from "../../core/base/errors.js";
import { causeOf } from "../../net/download.js";
import { connectPostgres, type Database, isUnavailable } from "./database.js";
import { migrate } from "./migrate.js";

export interface DatabaseSettings {
  databaseUrl: string | undefined;
  dataDir: string;
}

export const embeddedFolder = (dataDir: string): string => join(dataDir, "database");

const START_PATIENCE_MS = 30_000;

/** Opens and migrates the database. A server that is still starting is waited for. */
export async function openDatabase(
  { databaseUrl, dataDir }: DatabaseSettings,
  { patient = false } = {},
): Promise<Database> {
  if (!databaseUrl) {
    const { openEmbedded } = await import("./embedded.js");
    const embedded = await openEmbedded(embeddedFolder(dataDir));
    await migrate(embedded).catch(async (error) => {
      await embedded.close();
      throw error;
    });
    return embedded;
  }
  for (const deadline = Date.now() + START_PATIENCE_MS; ; await sleep(500)) {
    const migrator = connectPostgres(databaseUrl, { patient: true });
    try {
      await migrate(migrator);
      return connectPostgres(databaseUrl, { patient });
    } catch (error) {
      if (error instanceof InputError) throw error;
      if (!isUnavailable(error) || Date.now() > deadline)
        throw new InputError("bad_setting", `DATABASE_URL cannot be used: ${causeOf(error)}`);
    } finally {
      await migrator.close();
    }
  }
}
