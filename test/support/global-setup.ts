import { cpSync, existsSync, mkdirSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { createFolder } from "../../src/server/store/embedded/engine.js";
import { embeddedFolder, openDatabase } from "../../src/server/store/open.js";
import { ROOT } from "./examples.js";
import { howToInstall, lacks, missingPrograms } from "./programs.js";
import { newDatabase, newFolder, removeFolder, startPostgres, startRedis, THROWAWAY } from "./servers.js";

/** Making an empty embedded database takes seconds, so one is kept between runs. It holds no table of ours. */
async function emptyEmbeddedDatabase() {
  const { dependencies } = JSON.parse(readFileSync(`${ROOT}package.json`, "utf8"));
  const folder = `${ROOT}node_modules/.cache/chirograph/pglite-${dependencies["@electric-sql/pglite"]}`;
  mkdirSync(dirname(folder), { recursive: true });
  if (!existsSync(folder)) await createFolder(folder);
  return folder;
}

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
  cpSync(await emptyEmbeddedDatabase(), embeddedFolder(template), { recursive: true });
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
