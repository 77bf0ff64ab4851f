import { statSync } from "node:fs";
import { resolve } from "node:path";
import type { Command } from "commander";
import { InputError } from "../../core/base/errors.js";
import { generatePrivateKey, signerFromPem } from "../../core/base/private-key.js";
import { keyDocument } from "../../core/records/agreement/key-set.js";
import { checkOutput, writeOutput } from "../../disk/output.js";
import { withJson } from "../flags.js";
import { fromFile } from "../input.js";
import { documentBeside, earlierDocumentOf } from "../key-document.js";
import { type JsonOption, report } from "../output.js";

export function define(command: Command): void {
  withJson(command)
    .option("-o, --out <file>", "the private key; never overwritten", "agreement-key.pem")
    .option("--from <file>", "make only the document, for a key that you have")
    .option("--document <file>", "the document (default: the key's name, ending in .json)")
    .action(keygen);
}

async function keygen(
  options: JsonOption & { out: string; from?: string; document?: string },
): Promise<void> {
  const keyFile = options.from ?? options.out;
  const documentFile = options.document ?? documentBeside(keyFile);
  if (resolve(documentFile) === resolve(keyFile))
    throw new InputError("bad_option", "The key and its document must be two files.");

  const pem = generatePrivateKey();
  const { publicKey } = options.from ? await fromFile(options.from, signerFromPem) : signerFromPem(pem);
  if (!options.from) await checkOutput(keyFile);
  const output = earlierDocumentOf(publicKey);
  // An earlier document of the same key stays as it is, since it may hold the key's history.
  const isPublished = (await checkOutput(documentFile, output)) && statSync(documentFile).size > 0;

  if (!options.from) await writeOutput(keyFile, pem, { mode: 0o600 });
  if (!isPublished) await writeOutput(documentFile, `${JSON.stringify(keyDocument(publicKey))}\n`, output);
  report(
    options,
    { ...keyDocument(publicKey), key_file: keyFile, document_file: documentFile },
    `Private key  ${keyFile} (keep it on this machine)`,
    `Public key   ${publicKey}`,
    `Publish ${documentFile} at your key_url; by default that is https://YOUR-DOMAIN/.well-known/agreement-key.json`,
  );
}
