import { mkdirSync, writeFileSync } from "node:fs";
import { jsonSchemas } from "../src/core/api/json-schemas.js";
import { openApi } from "../src/core/api/openapi.js";

mkdirSync("schema", { recursive: true });
for (const [name, schema] of [...jsonSchemas(), ["openapi.json", openApi()] as const]) {
  writeFileSync(`schema/${name}`, `${JSON.stringify(schema, null, 2)}\n`);
}
