import { openDatabase } from "../../src/server/store/open.js";
import { howToInstall, lacks, missingPrograms } from "./programs.js";
import { newDatabase, newFolder, removeFolder, startPostgres, startRedis } from "./servers.js";

const migrate = async (settings) => (await openDatabase(settings)).close();

/** The tests of durability start their own PostgreSQL. */
async function startServers() {
  const servers = await Promise.all([startPostgres({ isThrowaway: true }), startRedis()]);
  const templateUrl = await newDatabase(servers[0].url);
  await migrate({ databaseUrl: templateUrl, dataDir: "" });
  return { servers, templateUrl };
}

export default async function setup({ provide }) {
  for (const name of missingPrograms())
    console.warn(
      `${howToInstall(name)}. The tests that need it ${process.env.CI ? "will fail" : "are skipped"}.`,
    );
  // Copied for each test, since a first start takes seconds.
  const template = newFolder();
  const [{ servers, templateUrl }] = await Promise.all([
    lacks("initdb", "redis-server") ? { servers: [] } : startServers(),
    migrate({ databaseUrl: undefined, dataDir: template }),
  ]);

  provide("template", template);
  provide("postgresUrl", servers[0]?.url);
  provide("templateUrl", templateUrl);
  provide("redisUrl", servers[1]?.url);
  return async () => {
    await Promise.all(servers.map((server) => server.close()));
    removeFolder(template);
  };
}
