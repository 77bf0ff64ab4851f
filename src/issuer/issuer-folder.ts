// A merchant's keys, and the receipts that they sign. private/ holds one PEM for each key, and public/ is
// what the merchant's web server serves.
import { existsSync, realpathSync } from "node:fs";
import { mkdir, readFile, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { messageOf } from "../core/base/display.js";
import { InputError, naming } from "../core/base/errors.js";
import { readJson } from "../core/base/json.js";
import { generatePrivateKey, signerFromPem } from "../core/base/private-key.js";
import { fitShape, readShape, valueOrThrow } from "../core/base/shape.js";
import { receiptFormat } from "../core/records/receipt/format.js";
import {
  addIssuerKey,
  appendEvent,
  type EventDetails,
  type Issuer,
  issueReceipt,
  type ReceiptDescription,
  ReceiptDescriptionShape,
} from "../core/records/receipt/issue.js";
import { type IssuerKeys, IssuerKeysShape, wellKnownUrl } from "../core/records/receipt/shapes.js";
import { examineReceipt, judgeReceipt } from "../core/records/receipt/verify.js";
import { createFile, readIfPresent, replaceFile } from "../disk/durable.js";
import { withLock } from "../disk/lock.js";
import { readToChange } from "../disk/output.js";
import { keyFetcher } from "../net/key-fetcher.js";
import { type Environment, readNetworkSettings } from "../net/settings.js";

interface IssuerFolderOptions {
  /** Told when a new key takes over, or why it has not. */
  onNotice?(message: string): void;
  environment?: Environment;
  /** A certificate authority to trust in place of the system's, such as the sandbox's. */
  ca?: string;
}

export interface AddedKey {
  kid: string;
  /** After a rotation this is still the old key. */
  signing_kid: string;
  key_file: string;
  document_file: string;
  /** How many the document now lists. */
  keys: number;
}

export interface IssuedReceipt {
  text: string;
  receipt_id: string;
  state: string;
  canonical_sha256: string;
}

type ReceiptEvent = Parameters<typeof appendEvent>[1];

export class IssuerFolder {
  /** What to serve at `/.well-known/symbolon.json`. */
  readonly documentFile: string;
  /** The newest key signs, unless this file names an older one. It does so until the newest is published. */
  readonly #signingKidFile: string;

  constructor(
    private readonly folder: string,
    private readonly options: IssuerFolderOptions = {},
  ) {
    this.documentFile = join(folder, "public", ".well-known", "symbolon.json");
    this.#signingKidFile = join(folder, "private", "signing-kid");
  }

  /** Makes the first key. Its id is by default today's date. */
  async createKey(kid?: string): Promise<AddedKey> {
    await mkdir(dirname(this.documentFile), { recursive: true });
    await mkdir(join(this.folder, "private"), { recursive: true, mode: 0o700 });
    return this.#locked(() => {
      if (!existsSync(this.documentFile)) return this.#addKey(undefined, kid);
      throw new InputError(
        "already_exists",
        `${this.documentFile} exists. To add a key, run \`chirograph receipt rotate\`.`,
      );
    });
  }

  /** Adds a key, which signs once the issuer is seen to publish it, or after `activate`. */
  async rotate(kid?: string): Promise<AddedKey> {
    await this.#document();
    return this.#locked(async () => this.#addKey(await this.#document(), kid));
  }

  /** Signs with the newest key from now on, and gives its id. */
  async activate(): Promise<string> {
    await this.#document();
    return this.#locked(async () => {
      await rm(this.#signingKidFile, { force: true });
      return newestKid(await this.#document());
    });
  }

  async issue(description: ReceiptDescription, details?: EventDetails): Promise<IssuedReceipt> {
    const { issuer: named } = valueOrThrow(fitShape(ReceiptDescriptionShape, description));
    const issuer = await this.#issuer(wellKnownUrl(named.id));
    return describe(await issueReceipt(description, issuer, details), issuer);
  }

  async append(receipt: string | Uint8Array, event: ReceiptEvent): Promise<IssuedReceipt> {
    const issuer = await this.#issuer(receiptFormat.read(readJson(receipt), {}).facts?.publishers[0]?.keyUrl);
    return describe(await appendEvent(receipt, event, issuer), issuer);
  }

  /** The receipt's folder is locked from reading to replacing, so that two appends at once follow one another. */
  async appendToFile(path: string, event: ReceiptEvent): Promise<IssuedReceipt> {
    // A missing file, a pipe or a device is refused before any lock file is made.
    await readToChange(path);
    const append = async () => {
      const receipt = await naming(path, async () => this.append((await readToChange(path)) ?? "", event));
      await replaceFile(path, receipt.text);
      return receipt;
    };
    return withLock(join(dirname(realpathSync(path)), ".chirograph.lock"), append);
  }

  async #addKey(earlier: IssuerKeys | undefined, kid = todaysKid(earlier)): Promise<AddedKey> {
    const keyFile = this.#keyFile(kid);
    // A key already under this name is used as it is: the merchant's own, or one from a run that was cut short.
    const pem = existsSync(keyFile) ? undefined : generatePrivateKey();
    const { publicKey } = pem ? signerFromPem(pem) : await readOwnFile(keyFile, signerFromPem);
    const document = addIssuerKey(earlier, kid, publicKey);
    // The document last, so that it never names a key that is lost, or one that would sign too soon.
    if (pem) await createFile(keyFile, pem, 0o600);
    const signing = earlier ? await this.#signingKid(earlier) : kid;
    if (earlier) await replaceFile(this.#signingKidFile, `${signing}\n`);
    else await rm(this.#signingKidFile, { force: true });
    await replaceFile(this.documentFile, `${JSON.stringify(document, null, 2)}\n`);
    return {
      kid,
      signing_kid: signing,
      key_file: keyFile,
      document_file: this.documentFile,
      keys: document.keys.length,
    };
  }

  async #issuer(documentUrl: string | undefined): Promise<Issuer> {
    const keys = await this.#document();
    const [signing, newest] = [await this.#signingKid(keys), newestKid(keys)];
    const takesOver = signing !== newest && (await this.#isNewestPublished(keys, documentUrl));
    if (takesOver) {
      // Named, and not removed: another rotation may have come since the document was read.
      await this.#locked(() => replaceFile(this.#signingKidFile, `${newest}\n`));
      this.options.onNotice?.(`The key ${newest} is published, so it signs from now on.`);
    } else if (signing !== newest) {
      this.options.onNotice?.(
        `The key ${signing} still signs, because the new key ${newest} was not found in your published document. Publish ${this.documentFile}. If you have, and this machine cannot fetch it, run \`chirograph receipt activate\`.`,
      );
    }
    return { keys, signer: await readOwnFile(this.#keyFile(takesOver ? newest : signing), signerFromPem) };
  }

  async #isNewestPublished({ keys }: IssuerKeys, url: string | undefined): Promise<boolean> {
    if (url === undefined) return false;
    const { environment = process.env, ca } = this.options;
    const fetchKeys = keyFetcher({ ...readNetworkSettings(environment), ca });
    const served = await fetchKeys("receipt", url).catch((error) => {
      this.options.onNotice?.(`Could not fetch ${url}: ${messageOf(error)}`);
      return [];
    });
    const newest = keys.at(-1);
    return served.some(({ kid, publicKey }) => kid === newest?.kid && publicKey === newest?.pub);
  }

  async #document(): Promise<IssuerKeys> {
    if (!existsSync(this.documentFile))
      throw new InputError(
        "not_found",
        `${this.documentFile} does not exist. Run \`chirograph receipt keygen\`, or name the issuer's folder.`,
      );
    return readOwnFile(this.documentFile, (bytes) => valueOrThrow(readShape(IssuerKeysShape, bytes)));
  }

  async #signingKid(document: IssuerKeys): Promise<string> {
    const older = await readIfPresent(this.#signingKidFile);
    return older ? older.toString().replace(/\r?\n$/, "") : newestKid(document);
  }

  #keyFile(kid: string): string {
    return join(this.folder, "private", `${encodeURIComponent(kid)}.pem`);
  }

  #locked<T>(work: () => Promise<T>): Promise<T> {
    return withLock(join(this.folder, "private", ".lock"), async () => work());
  }
}

const newestKid = ({ keys }: IssuerKeys) => keys.at(-1)?.kid ?? "";

function todaysKid(document: IssuerKeys | undefined): string {
  const today = new Date().toISOString().slice(0, 10);
  let kid = today;
  for (let n = 2; document?.keys.some((key) => key.kid === kid); n++) kid = `${today}-${n}`;
  return kid;
}

/** A fault in the folder's own files is never one of the receipt. */
async function readOwnFile<T>(path: string, read: (bytes: Uint8Array) => T): Promise<T> {
  const bytes = await readFile(path);
  try {
    return read(bytes);
  } catch (error) {
    throw new InputError("unreadable_file", `${path}: ${messageOf(error)}`, { cause: error });
  }
}

async function describe(text: string, { keys }: Issuer): Promise<IssuedReceipt> {
  const report = await judgeReceipt(
    examineReceipt(readJson(text)),
    { value: keys },
    new Date().toISOString(),
  );
  return {
    text,
    receipt_id: report.receipt_id ?? "",
    state: report.state ?? "",
    canonical_sha256: report.canonical_sha256 ?? "",
  };
}
