// An issuer's folder: private/ holds one PEM for each key, and public/ is what its web server serves.
import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { InputError } from "../core/base/errors.js";
import { generatePrivateKey, signerFromPem } from "../core/base/private-key.js";
import { readShape, valueOrThrow } from "../core/base/shape.js";
import { addIssuerKey, type Issuer } from "../core/records/receipt/issue.js";
import { type IssuerKeys, IssuerKeysShape } from "../core/records/receipt/shapes.js";
import { createFile, replaceFile } from "../disk/durable.js";
import { withLock } from "../disk/lock.js";
import { asVerdict } from "./errors.js";
import { fromFile } from "./input.js";
import { EXIT, type Exit, type JsonOption, report } from "./output.js";

type KeyFlags = JsonOption & { dir: string; kid?: string };

const documentIn = (dir: string) => join(dir, "public", ".well-known", "symbolon.json");
const keyIn = (dir: string, kid: string) => join(dir, "private", `${encodeURIComponent(kid)}.pem`);

function readDocument(dir: string): Promise<IssuerKeys> {
  if (!existsSync(documentIn(dir)))
    throw new InputError(
      "not_found",
      `${documentIn(dir)} does not exist. Run \`chirograph receipt keygen\`, or give --dir.`,
    );
  return fromFile(documentIn(dir), (bytes) => valueOrThrow(readShape(IssuerKeysShape, bytes)));
}

/** The last key in the document signs. */
export async function loadIssuer(dir: string): Promise<Issuer> {
  const keys = await readDocument(dir);
  return { keys, signer: await fromFile(keyIn(dir, keys.keys.at(-1)?.kid ?? ""), signerFromPem) };
}

function todaysKid(document: IssuerKeys | undefined): string {
  const today = new Date().toISOString().slice(0, 10);
  let kid = today;
  for (let n = 2; document?.keys.some((key) => key.kid === kid); n++) kid = `${today}-${n}`;
  return kid;
}

async function addKey(flags: KeyFlags, isFirst: boolean): Promise<Exit> {
  const { dir } = flags;
  if (!isFirst) await readDocument(dir);
  await mkdir(dirname(documentIn(dir)), { recursive: true });
  await mkdir(join(dir, "private"), { recursive: true, mode: 0o700 });

  return withLock(join(dir, "private", ".lock"), async () => {
    if (isFirst && existsSync(documentIn(dir)))
      throw new InputError(
        "already_exists",
        `${documentIn(dir)} exists. To add a key, run \`chirograph receipt rotate\`.`,
      );
    const earlier = isFirst ? undefined : await readDocument(dir);
    const kid = flags.kid ?? todaysKid(earlier);
    const keyFile = keyIn(dir, kid);
    // A key already under this name is used as it is: the merchant's own, or one from a run that was cut short.
    const pem = existsSync(keyFile) ? undefined : generatePrivateKey();
    const { publicKey } = pem ? signerFromPem(pem) : await fromFile(keyFile, signerFromPem);
    const document = await asVerdict(() => addIssuerKey(earlier, kid, publicKey));
    // The key first, so that the document never names one that is lost.
    if (pem) await createFile(keyFile, pem, 0o600);
    await replaceFile(documentIn(dir), `${JSON.stringify(document, null, 2)}\n`);
    report(
      flags,
      { kid, key_file: keyFile, document_file: documentIn(dir), keys: document.keys.length },
      `New events will be signed by the key ${kid}, in ${keyFile}.`,
      `Before you sign any, publish ${documentIn(dir)} at https://YOUR-DOMAIN/.well-known/symbolon.json`,
    );
    return EXIT.ok;
  });
}

export const keygen = (flags: KeyFlags): Promise<Exit> => addKey(flags, true);
export const rotate = (flags: KeyFlags): Promise<Exit> => addKey(flags, false);
