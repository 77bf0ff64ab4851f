// An issuer's folder: private/ holds one PEM for each key, and public/ is what its web server serves.
import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { InputError } from "../core/base/errors.js";
import { generatePrivateKey, signerFromPem } from "../core/base/private-key.js";
import { readShape, valueOrThrow } from "../core/base/shape.js";
import type { Publisher } from "../core/records/format.js";
import { addIssuerKey, type Issuer } from "../core/records/receipt/issue.js";
import { type IssuerKeys, IssuerKeysShape } from "../core/records/receipt/shapes.js";
import { createFile, readIfPresent, replaceFile } from "../disk/durable.js";
import { withLock } from "../disk/lock.js";
import { asVerdict } from "./errors.js";
import { fromFile } from "./input.js";
import { fetchServedKeys } from "./online-keys.js";
import { EXIT, type Exit, type JsonOption, mention, report } from "./output.js";

type KeyFlags = JsonOption & { dir: string; kid?: string };

const documentIn = (dir: string) => join(dir, "public", ".well-known", "symbolon.json");
const keyIn = (dir: string, kid: string) => join(dir, "private", `${encodeURIComponent(kid)}.pem`);
const signingKidIn = (dir: string) => join(dir, "private", "signing-kid");
const lockIn = (dir: string) => join(dir, "private", ".lock");

function readDocument(dir: string): Promise<IssuerKeys> {
  if (!existsSync(documentIn(dir)))
    throw new InputError(
      "not_found",
      `${documentIn(dir)} does not exist. Run \`chirograph receipt keygen\`, or give --dir.`,
    );
  return fromFile(documentIn(dir), (bytes) => valueOrThrow(readShape(IssuerKeysShape, bytes)));
}

const newestKid = ({ keys }: IssuerKeys) => keys.at(-1)?.kid ?? "";

/** In a folder from release 0.1.0 no file names the signing key, and it is the newest. */
async function signingKid(dir: string, document: IssuerKeys): Promise<string> {
  return (await readIfPresent(signingKidIn(dir)))?.toString().replace(/\r?\n$/, "") ?? newestKid(document);
}

const signWith = (dir: string, kid: string) => replaceFile(signingKidIn(dir), `${kid}\n`);

/** After a rotation, the old key signs until the issuer is seen to publish the new one, or `activate` is run. */
export async function loadIssuer(dir: string, publishers: Publisher[]): Promise<Issuer> {
  const keys = await readDocument(dir);
  let kid = await signingKid(dir, keys);
  const newest = newestKid(keys);
  if (kid !== newest && (await isNewestPublished(keys, publishers))) {
    kid = newest;
    await signWith(dir, kid);
    mention(`The key ${kid} is published, so it signs from now on.`);
  } else if (kid !== newest) {
    mention(
      `warning: the key ${kid} still signs, because the new key ${newest} was not found in your published document.`,
      `Publish ${documentIn(dir)}. If you have, and this machine cannot fetch it, run \`chirograph receipt activate\`.`,
    );
  }
  return { keys, signer: await fromFile(keyIn(dir, kid), signerFromPem) };
}

async function isNewestPublished({ keys }: IssuerKeys, publishers: Publisher[]): Promise<boolean> {
  const newest = keys.at(-1);
  const served = await fetchServedKeys({ kind: "receipt", publishers });
  return [...served.keys.values()]
    .flat()
    .some(({ kid, publicKey }) => kid === newest?.kid && publicKey === newest?.pub);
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

  return withLock(lockIn(dir), async () => {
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
    const signing = earlier ? await signingKid(dir, earlier) : kid;
    await signWith(dir, signing);
    await replaceFile(documentIn(dir), `${JSON.stringify(document, null, 2)}\n`);
    const publish = `Publish ${documentIn(dir)} at https://YOUR-DOMAIN/.well-known/symbolon.json`;
    report(
      flags,
      {
        kid,
        signing_kid: signing,
        key_file: keyFile,
        document_file: documentIn(dir),
        keys: document.keys.length,
      },
      `Made the key ${kid}, in ${keyFile}.`,
      ...(earlier
        ? [
            publish,
            `The key ${signing} goes on signing until that URL lists the new one, or you run \`chirograph receipt activate\`.`,
          ]
        : [`${publish} before you issue a receipt.`]),
    );
    return EXIT.ok;
  });
}

export const keygen = (flags: KeyFlags): Promise<Exit> => addKey(flags, true);
export const rotate = (flags: KeyFlags): Promise<Exit> => addKey(flags, false);

export async function activate(flags: KeyFlags): Promise<Exit> {
  const kid = newestKid(await readDocument(flags.dir));
  await signWith(flags.dir, kid);
  report(
    flags,
    { signing_kid: kid },
    `The key ${kid} signs from now on. Its signatures verify only once it is published.`,
  );
  return EXIT.ok;
}
