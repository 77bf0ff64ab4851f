import { join } from "node:path";
import { InputError } from "../../core/base/errors.js";
import { retrying } from "../../net/retry.js";
import { causeOf } from "../../net/unreachable.js";
import { connectPostgres, type Database, isDirectConnection, isUnavailable } from "./database.js";
import { migrate } from "./migrate.js";

export interface DatabaseSettings {
  databaseUrl: string | undefined;
  dataDir: string;
}

export const embeddedFolder = (dataDir: string): string => join(dataDir, "database");

/** Loaded only when it is used, since the engine is large. */
export const embedded = () => import("./embedded.js");

const START_WAIT_SECONDS = 30;

/** Runs `work` and closes the database, whatever happens. */
export const using = <T>(database: Database, work: (database: Database) => Promise<T>): Promise<T> =>
  work(database).finally(() => database.close());

/** Opens and migrates the service's database. */
export async function openDatabase({ databaseUrl, dataDir }: DatabaseSettings): Promise<Database> {
  if (databaseUrl)
    return waitingForServer(async () => {
      const isDirect = await isDirectUrl(databaseUrl);
      await using(connectPostgres(databaseUrl, { timeoutSeconds: 0 }), migrate);
      return connectPostgres(databaseUrl, { isDirect });
    });
  const database = await (await embedded()).openEmbedded(embeddedFolder(dataDir));
  await migrate(database).catch(async (error) => {
    await database.close();
    throw error;
  });
  return database;
}

/** Connects for one of the operator's commands, and changes nothing. */
export const connectForCommand = (url: string): Promise<Database> =>
  waitingForServer(async () => connectPostgres(url, { timeoutSeconds: 0, isDirect: await isDirectUrl(url) }));

const isDirectUrl = (url: string) => using(connectPostgres(url), ({ sql }) => isDirectConnection(sql));

/** The server may still be starting. */
const waitingForServer = (connect: () => Promise<Database>): Promise<Database> =>
  retrying(connect, { patienceSeconds: START_WAIT_SECONDS, maxSeconds: 1, shouldRetry: isUnavailable }).catch(
    (error) => {
      throw error instanceof InputError
        ? error
        : new InputError("bad_setting", `DATABASE_URL cannot be used: ${causeOf(error)}`);
    },
  );
