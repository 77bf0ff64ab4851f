// All that a party keeps. Several processes can share the folder; docs/agents.md lists its files.
import { mkdir, readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { createFile, flush, readIfPresent, replaceFile } from "../../disk/durable.js";
import { tryLock, withLock } from "../../disk/lock.js";
import type { Reply } from "../a2a/reply.js";
import type { PinnedFile } from "../profile/profile.js";

/**
 * The steps of an exchange. Each has a file that is written once, before anything that depends on it.
 * Only bundles end in .json, so that `chirograph verify` can be given the whole folder.
 */
type Step =
  /** The record with this party's signature only. */
  | "offer"
  /** The record with both signatures. */
  | "agreement"
  /** The reason, whichever party gave it. */
  | "declined"
  /** The address under which the service filed it. */
  | "filed"
  /** The bundle of a filing that the service lost, and later made again. */
  | "earlier-filing.json";

const PARTS = ["exchanges", "files", "pending", "requests", "totals"] as const;

const readText = async (path: string) => (await readIfPresent(path))?.toString();

/** An exchange's `id` is always its record's signing hash. */
export class EvidenceFolder {
  private constructor(
    private readonly root: string,
    private readonly domain: string,
  ) {}

  static async open(root: string, domain: string): Promise<EvidenceFolder> {
    const folder = new EvidenceFolder(root, domain);
    for (const part of PARTS) await mkdir(folder.pathOf(part), { recursive: true, mode: 0o700 });
    await Promise.all([flush(join(root, domain)), flush(root)]);
    return folder;
  }

  /** Under the party's domain, so that two parties that are given one folder never share their state. */
  pathOf(part: (typeof PARTS)[number], name = ""): string {
    return join(this.root, this.domain, part, name);
  }

  /** Only one call in one process works on an exchange at a time. */
  withExchange<T>(id: string, work: () => Promise<T>): Promise<T> {
    return withLock(this.pathOf("exchanges", `${id}.lock`), work);
  }

  /** The same, but does nothing if another call is at work on it. */
  async withExchangeIfFree(id: string, work: () => Promise<void>): Promise<void> {
    const unlock = await tryLock(this.pathOf("exchanges", `${id}.lock`));
    if (unlock) await work().finally(unlock);
  }

  read(id: string, step: Step): Promise<string | undefined> {
    return readText(this.pathOf("exchanges", `${id}.${step}`));
  }

  async write(id: string, step: Step, text: string): Promise<void> {
    await createFile(this.pathOf("exchanges", `${id}.${step}`), text);
  }

  async replyTo(id: string): Promise<Exclude<Reply, { outcome: "undecided" | "deferred" }> | undefined> {
    const record = await this.read(id, "agreement");
    if (record !== undefined) return { outcome: "signed", record };
    const reason = await this.read(id, "declined");
    return reason === undefined ? undefined : { outcome: "declined", reason };
  }

  async keepFiles(files: PinnedFile[]): Promise<void> {
    await Promise.all(files.map(({ sha256, bytes }) => createFile(this.pathOf("files", sha256), bytes)));
  }

  /** Those of the files that the folder holds. */
  async files(hashes: string[]): Promise<Uint8Array[]> {
    const files = await Promise.all(
      [...new Set(hashes)].map((hash) => readIfPresent(this.pathOf("files", hash))),
    );
    return files.filter((file) => file !== undefined);
  }

  /** An exchange is pending until it is declined, or its bundle has a confirmed block. */
  async markPending(id: string): Promise<void> {
    await createFile(this.pathOf("pending", id), "");
  }

  /** False if it was not pending. */
  async clearPending(id: string): Promise<boolean> {
    const wasPending = (await this.pendingSince(id)) !== undefined;
    await rm(this.pathOf("pending", id), { force: true });
    return wasPending;
  }

  async pending(): Promise<string[]> {
    return (await readdir(this.pathOf("pending"))).filter((name) => /^[0-9a-f]{64}$/.test(name));
  }

  /** In milliseconds since 1970, or undefined if it is pending no longer. */
  async pendingSince(id: string): Promise<number | undefined> {
    return (await stat(this.pathOf("pending", id)).catch(() => undefined))?.mtimeMs;
  }

  /** The draft that was made for a request. Of calls that race to make one, all get the first one's. */
  async draftFor(request: string, make: () => Promise<string>): Promise<string> {
    const path = this.pathOf("requests", request);
    const earlier = await readText(path);
    if (earlier !== undefined) return earlier;
    const text = await make();
    return (await createFile(path, text)) ? text : ((await readText(path)) ?? text);
  }

  /** After this, the same request makes a new agreement. */
  async forgetRequest(request: string, draft: string): Promise<void> {
    const path = this.pathOf("requests", request);
    if ((await readText(path)) !== draft) return;
    await rm(path, { force: true });
    await flush(this.pathOf("requests"));
  }

  bundlePath(address: string): string {
    return join(this.root, `${address}.bundle.json`);
  }

  readBundle(address: string): Promise<string | undefined> {
    return readText(this.bundlePath(address));
  }

  saveBundle(address: string, text: string): Promise<void> {
    return replaceFile(this.bundlePath(address), text);
  }
}
