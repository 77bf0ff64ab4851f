import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { InputError } from "../core/base/errors.js";
import { generatePrivateKey, signerFromPem } from "../core/base/private-key.js";
import { readShape } from "../core/base/shape.js";
import { KeyDocumentShape, keyDocument } from "../core/records/agreement/key-set.js";
import { readIfPresent } from "../disk/durable.js";
import { fromFile } from "./input.js";
import { alreadyExists, createOrRefuse } from "./new-file.js";
import { EXIT, type Exit, type JsonOption, report } from "./output.js";

export async function keygen(
  options: JsonOption & { out: string; from?: string; document?: string },
): Promise<Exit> {
  const keyFile = options.from ?? options.out;
  const documentFile =
    options.document ?? `${keyFile === "-" ? "agreement-key" : keyFile.replace(/\.(pem|key)$/, "")}.json`;
  if (resolve(documentFile) === resolve(keyFile))
    throw new InputError("bad_option", "The key and its document must be two files.");

  const pem = generatePrivateKey();
  const { publicKey } = options.from ? await fromFile(options.from, signerFromPem) : signerFromPem(pem);
  const published = await readIfPresent(documentFile);
  const earlier = published && readShape(KeyDocumentShape, published);
  if (!options.from && existsSync(keyFile)) throw alreadyExists(keyFile);
  if (earlier && (earlier.fault || earlier.value.public_key_ed25519_b64 !== publicKey))
    throw alreadyExists(documentFile);

  if (!options.from) await createOrRefuse(keyFile, pem, 0o600);
  if (!earlier) await createOrRefuse(documentFile, `${JSON.stringify(keyDocument(publicKey))}\n`);
  report(
    options,
    { ...keyDocument(publicKey), key_file: keyFile, document_file: documentFile },
    `Private key  ${keyFile} (keep it on this machine)`,
    `Public key   ${publicKey}`,
    `Publish ${documentFile} at your key_url; by default that is https://YOUR-DOMAIN/.well-known/agreement-key.json`,
  );
  return EXIT.ok;
}
