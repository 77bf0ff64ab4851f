import { openDatabase } from "../../src/server/store/open.js";
import { howToInstall, lacks, missingPrograms } from "./programs.js";
import { newFolder, removeFolder, startPostgres, startRedis } from "./servers.js";

export default async function setup({ provide }) {
  for (const name of missingPrograms())
    console.warn(
      `${howToInstall(name)}. The tests that need it ${process.env.CI ? "will fail" : "are skipped"}.`,
    );
  const servers = lacks("initdb", "redis-server") ? [] : await Promise.all([startPostgres(), startRedis()]);
  // Copied for each test, since a first start takes seconds.
  const template = newFolder();
  await (await openDatabase({ databaseUrl: undefined, dataDir: template })).close();

  provide("template", template);
  provide("postgresUrl", servers[0]?.url);
  provide("redisUrl", servers[1]?.url);
  return async () => {
    await Promise.all(servers.map((server) => server.close()));
    removeFolder(template);
  };
}
