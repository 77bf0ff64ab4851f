// What was taken back must stay taken back when an older database returns. So erasures, revocations and changes of
// key or origin are also kept in a file, and each side is given what only the other has.

import { mkdir, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import * as v from "valibot";
import { thousands } from "../../core/base/display.js";
import { InputError } from "../../core/base/errors.js";
import { Count, Sha256Hex } from "../../core/base/shape.js";
import { parseLogKey } from "../../core/log/checkpoint.js";
import { readIfPresent, replaceFile } from "../../disk/durable.js";
import { withLock } from "../../disk/lock.js";
import type { Store, Tables } from "../store/store.js";

const Time = v.pipe(v.string(), v.isoTimestamp());
const ERASURE = {
  canonical_sha256: Sha256Hex,
  identity: v.optional(Sha256Hex),
  kind: v.optional(v.string()),
  erased_at: Time,
  reason: v.pipe(v.string(), v.nonEmpty()),
  // Where the log had signed for the record, if it had.
  signed: v.optional(v.object({ origin: v.string(), index: Count })),
};
const EntryShape = v.variant("type", [
  v.object({ type: v.literal("erasure"), ...ERASURE }),
  v.object({ type: v.literal("revocation"), token_sha256: Sha256Hex, name: v.string(), revoked_at: Time }),
  // The log's first key replaces none, and says whose journal this is. A key's text holds its origin.
  v.object({
    type: v.literal("key"),
    log_key: v.string(),
    replaces: v.nullable(v.string()),
    size: Count,
    started_at: v.nullable(Time),
  }),
]);
type Entry = v.InferOutput<typeof EntryShape>;
type ErasureEntry = Extract<Entry, { type: "erasure" }>;
type KeyEntry = Extract<Entry, { type: "key" }>;

/** A line of erasures.jsonl, which release 0.2.0 kept. */
const EarlierErasure = v.pipe(
  v.object(ERASURE),
  v.transform((erasure): Entry => ({ type: "erasure", ...erasure })),
);

export class Journal {
  readonly path: string;
  readonly #earlierPath: string;
  /** What both sides looked like when they were last found to agree. */
  #inStepAt: string | undefined;

  constructor(dataDir: string) {
    this.path = join(dataDir, "journal.jsonl");
    this.#earlierPath = join(dataDir, "erasures.jsonl");
  }

  /** Whether this folder has the journal of some log. */
  async exists(): Promise<boolean> {
    return firstKeyIn(await this.#read()) !== undefined;
  }

  /** Gives the database what only the file has. It writes nothing if there is nothing to give. */
  async apply(store: Store): Promise<void> {
    if ((await this.#missingFrom(store)).length > 0)
      await store.asOnlySealer((locked) => this.applyIn(locked));
  }

  /** The same, inside a transaction in which no other process seals. Counts the entries of each type that it lacked. */
  async applyIn(tables: Tables) {
    const applied = { erasure: 0, revocation: 0, key: 0 };
    for (const entry of await this.#missingFrom(tables))
      if (await applyEntry(tables, entry)) applied[entry.type]++;
    return applied;
  }

  /** Gives the file what only the database has. */
  async update(tables: Tables): Promise<void> {
    await mkdir(dirname(this.path), { recursive: true, mode: 0o700 });
    await this.#write(tables);
  }

  async #write(tables: Tables): Promise<void> {
    const stored = await entriesIn(tables);
    if (without(stored, await readLines(this.path, EntryShape)).length === 0) return;
    await withLock(`${this.path}.lock`, async () => {
      const listed = await readLines(this.path, EntryShape);
      this.#requireSameLog(listed, stored);
      const lines = [...listed, ...without(stored, listed)].map((entry) => `${JSON.stringify(entry)}\n`);
      await replaceFile(this.path, lines.join(""));
    });
  }

  /** Both ways, and cheap while neither side changes. A file that cannot be written is tried again next time, and its folder is never made. */
  async keepInStep(store: Store, onUnwritten?: (error: unknown) => void): Promise<void> {
    const files = [this.path, this.#earlierPath].map((path) =>
      stat(path).then(({ ino, size, mtimeMs }) => [ino, size, mtimeMs], String),
    );
    const state = JSON.stringify(await Promise.all([...files, store.custody.countJournalEntries()]));
    if (state === this.#inStepAt) return;
    await this.apply(store);
    this.#inStepAt = await this.#write(store).then(
      () => state,
      (error) => void onUnwritten?.(error),
    );
  }

  async #read(): Promise<Entry[]> {
    return [
      ...(await readLines(this.path, EntryShape)),
      ...(await readLines(this.#earlierPath, EarlierErasure)),
    ];
  }

  /** The file is read first, since it is written after the commit. */
  async #missingFrom(tables: Tables): Promise<Entry[]> {
    const listed = await this.#read();
    const stored = await entriesIn(tables);
    this.#requireSameLog(listed, stored);
    let newest = stored.findLast(isKey)?.log_key;
    return without(listed, stored).filter((entry) => {
      if (!isKey(entry)) return true;
      if (!newest || !supersedes(entry, newest)) return false;
      newest = entry.log_key;
      return true;
    });
  }

  #requireSameLog(listed: Entry[], stored: Entry[]): void {
    const [ofFile, ofDatabase] = [firstKeyIn(listed), firstKeyIn(stored)];
    if (ofFile && ofDatabase && ofFile !== ofDatabase)
      throw new InputError(
        "bad_setting",
        `${this.path} belongs to the log ${ofFile}, but the database holds another, ${ofDatabase}. Set DATA_DIR and DATABASE_URL to those of one log.`,
      );
  }
}

const isKey = (entry: Entry): entry is KeyEntry => entry.type === "key";
const firstKeyIn = (entries: Entry[]) => entries.filter(isKey).find(({ replaces }) => !replaces)?.log_key;

/**
 * A change of key counts if it replaces the database's current key, or that private key under any origin, since it
 * may have leaked. Any other change was made on a copy that was given up.
 */
function supersedes({ log_key: key, replaces }: KeyEntry, current: string): boolean {
  const isCurrentPair = (text: string) =>
    parseLogKey(text).publicKey.base64 === parseLogKey(current).publicKey.base64;
  return replaces === current || (replaces !== null && isCurrentPair(replaces) && !isCurrentPair(key));
}

/** A record in another signature order has another address, but the same identity. */
function namesOf(entry: Entry): string[] {
  if (entry.type === "erasure") return [entry.canonical_sha256, entry.identity ?? entry.canonical_sha256];
  return [entry.type === "key" ? entry.log_key : entry.token_sha256];
}

function without(entries: Entry[], known: Entry[]): Entry[] {
  const names = new Set(known.flatMap(namesOf));
  return entries.filter((entry) => !namesOf(entry).some((name) => names.has(name)));
}

async function entriesIn(tables: Tables): Promise<Entry[]> {
  const [keys, erasures, revocations] = await Promise.all([
    tables.keys.all(),
    tables.erasures.all(),
    tables.tokens.revocations(),
  ]);
  const signedAt = (index: number) => {
    const key = keys.findLast(({ fromSize }) => fromSize <= index);
    return key && { origin: key.origin, index };
  };
  return [
    ...keys.map(
      ({ text, fromSize, startedAt }, i): Entry => ({
        type: "key",
        log_key: text,
        replaces: keys[i - 1]?.text ?? null,
        size: fromSize,
        started_at: startedAt?.toISOString() ?? null,
      }),
    ),
    ...erasures.map(
      ({ address, identity, kind, erasedAt, reason, index }): Entry => ({
        type: "erasure",
        canonical_sha256: address,
        identity,
        kind,
        erased_at: erasedAt.toISOString(),
        reason,
        signed: index === null ? undefined : signedAt(index),
      }),
    ),
    ...revocations.map(
      ({ hash, name, revokedAt }): Entry => ({
        type: "revocation",
        token_sha256: hash,
        name,
        revoked_at: revokedAt.toISOString(),
      }),
    ),
  ];
}

/** False if an earlier entry had already brought this about. */
async function applyEntry(tables: Tables, entry: Entry): Promise<boolean> {
  if (entry.type === "erasure") return applyErasure(tables, entry);
  if (entry.type === "key") await applyKey(tables, entry);
  else await tables.tokens.addRevocation(entry.token_sha256, entry.name, new Date(entry.revoked_at));
  return true;
}

/** The erasure of a record that this store has not signed for shows that another copy has. */
async function applyErasure({ keys, log, custody, erasures }: Tables, entry: ErasureEntry): Promise<boolean> {
  const { canonical_sha256: address, identity, kind, reason, signed } = entry;
  if (signed) {
    const [{ origin, originNumber }, { sealed }] = [await keys.current(), await log.progress()];
    const why = `The journal shows that the log had signed for at least ${thousands(signed.index + 1)} entries, and this database has ${thousands(sealed)}.`;
    if (signed.origin === origin && signed.index >= sealed)
      await custody.record({ cause: "behind", why }, originNumber);
  }
  const erasedAt = new Date(entry.erased_at);
  return erasures.addEvenIfAbsent({ address, identity, kind, reason, erasedAt });
}

/** The key was changed on another copy, so this one is not known to be the newest. */
async function applyKey({ keys, custody }: Tables, entry: KeyEntry): Promise<void> {
  const { log_key: text, size, started_at: startedAt } = entry;
  const before = await keys.current();
  const key = await keys.add(parseLogKey(text), startedAt ? new Date(startedAt) : undefined);
  await custody.markRestored();
  const why =
    key.origin !== before.origin
      ? `The journal shows that another copy of this log went on with the key ${key.text}.`
      : key.fromSize < size &&
        `The journal shows that the log had signed for ${thousands(size)} entries when its key was replaced, and this database has ${thousands(key.fromSize)}.`;
  if (why) await custody.record({ cause: "behind", why }, key.originNumber);
}

async function readLines(path: string, shape: v.GenericSchema<unknown, Entry>): Promise<Entry[]> {
  const Line = v.pipe(v.string(), v.parseJson(), shape);
  const lines = String((await readIfPresent(path)) ?? "").split("\n");
  return lines.flatMap((line, i) => {
    if (!line.trim()) return [];
    const { success, output } = v.safeParse(Line, line.trim());
    if (success) return output;
    throw new InputError("bad_shape", `Line ${i + 1} of ${path} is damaged. Repair it from your copy.`);
  });
}
