import { openDatabase } from "../../src/server/store/open.js";
import { howToInstall, lacks, missingPrograms } from "./programs.js";
import { newDatabase, newFolder, removeFolder, startPostgres, startRedis, THROWAWAY } from "./servers.js";

export default async function setup({ provide }) {
  for (const name of missingPrograms())
    console.warn(
      `${howToInstall(name)}. The tests that need it ${process.env.CI ? "will fail" : "are skipped"}.`,
    );
  // The tests of durability start their own PostgreSQL.
  const servers = lacks("initdb", "redis-server")
    ? []
    : await Promise.all([startPostgres({ settings: THROWAWAY }), startRedis()]);
  const templateUrl = servers[0] && (await newDatabase(servers[0].url));
  if (templateUrl) await (await openDatabase({ databaseUrl: templateUrl, dataDir: "" })).close();
  // Copied for each test, since a first start takes seconds.
  const template = newFolder();
  await (await openDatabase({ databaseUrl: undefined, dataDir: template })).close();

  provide("template", template);
  provide("postgresUrl", servers[0]?.url);
  provide("templateUrl", templateUrl);
  provide("redisUrl", servers[1]?.url);
  return async () => {
    await Promise.all(servers.map((server) => server.close()));
    removeFolder(template);
  };
}
