import { execSync } from "node:child_process";
import { copyFileSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { PGlite } from "@electric-sql/pglite";
import { replaceFile } from "../src/disk/durable.js";
import { render } from "../src/render/html/layout.js";
import { verifyPage } from "../src/server/web/verify.js";
import { bundleForBrowser, writeCommand } from "./bundles.js";

rmSync("dist", { recursive: true, force: true });
execSync("tsc", { stdio: "inherit" });
await writeCommand();

// Each new embedded database starts as a copy of this one, which is made once for each version of the engine.
const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const emptyDatabase = `node_modules/.cache/one-empty-database-${dependencies["@electric-sql/pglite"]}.tar.gz`;
if (!existsSync(emptyDatabase)) {
  const engine = await PGlite.create();
  // Nothing is ever made from the templates, and they are two thirds of the files.
  for (const name of ["template0", "template1"]) {
    await engine.exec(`alter database ${name} is_template false`);
    await engine.exec(`drop database ${name}`);
  }
  await engine.exec("checkpoint");
  const archive = await (await engine.dumpDataDir("gzip")).arrayBuffer();
  await engine.close();
  mkdirSync("node_modules/.cache", { recursive: true });
  await replaceFile(emptyDatabase, new Uint8Array(archive));
}
copyFileSync(emptyDatabase, "dist/empty-database.tar.gz");

const example = (name: string) => readFileSync(`examples/${name}`, "utf8");
const { log_key, block } = JSON.parse(example("agreement/auditor.json"));
const auditor = { "log-key": log_key, "block-height": String(block.height), "block-hash": block.hash };
const issuer = { keys: example("receipts/symbolon.json"), "keys-origin": "https://kitchens.example" };
const examples = {
  "Try a bundle": { text: example("agreement/agreement.bundle.json"), ...auditor },
  "A tampered bundle": { text: example("agreement/tampered.bundle.json"), ...auditor },
  "An agreement": { text: example("agreement/agreement.json") },
  "A receipt": { text: example("receipts/redeemed.json"), ...issuer },
  "A tampered receipt": { text: example("receipts/tampered.json"), ...issuer },
};

// Not minified: an auditor should be able to read the verifier that they keep.
const script = await bundleForBrowser("src/browser/main.ts", {
  define: { EXAMPLES: JSON.stringify(examples) },
});
writeFileSync("dist/verify.js", script);
writeFileSync("dist/verify.html", (await render(verifyPage(script))).text);
