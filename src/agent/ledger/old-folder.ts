// Takes in the files in which release 0.2.0 kept a party's state. They are only read, and stay where they are.

import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import * as v from "valibot";
import { bundlePath, readSavedBundle } from "../../auditor/evidence-folder.js";
import { HEX_32_BYTES } from "../../core/base/encoding.js";
import { hasCode, InputError, naming } from "../../core/base/errors.js";
import { sha256Hex } from "../../core/base/platform.js";
import { AnyString, readShape } from "../../core/base/shape.js";
import { readFilingNote } from "../../core/records/filing-note.js";
import { readIfPresent } from "../../disk/durable.js";
import { dealFor, enter, readStored } from "../exchange/record.js";
import { Amount, type Price, toSmallestUnits } from "./amounts.js";
import { STAGES } from "./books.js";
import { utc } from "./entry.js";
import type { Ledger } from "./ledger.js";

const PARTS = ["exchanges", "files", "pending", "requests", "totals"] as const;
const AT_ONCE = 128;

/** By signing hash. */
const DayShape = v.record(AnyString, v.object({ currency: AnyString, amount: Amount }));

export async function takeInOldFolder(ledger: Ledger, folder: string, domain: string): Promise<void> {
  const pathOf = (part: (typeof PARTS)[number], name = "") => join(folder, domain, part, name);
  const listed = await Promise.all(PARTS.map((part) => namesIn(pathOf(part))));
  const [exchanges = [], files = [], pending = [], requests = [], days = []] = listed;
  if (exchanges.length + days.length === 0) return;
  // By content, so that each machine's folder is taken into a shared ledger, and again if an old process adds to it.
  const done = `old folder ${sha256Hex(JSON.stringify(listed))}`;
  if (await ledger.shared.read(done)) return;

  const charged = new Map<string, Price & { day: string }>();
  for (const day of days.filter((name) => /^\d{4}-\d\d-\d\d$/.test(name))) {
    const { value } = readShape(DayShape, await readFile(pathOf("totals", day)));
    if (!value)
      throw new InputError(
        "unreadable_file",
        `${pathOf("totals", day)} is damaged, so that day's total is unknown.`,
      );
    for (const [hash, price] of Object.entries(value)) charged.set(hash, { ...price, day });
  }
  const requestOf = new Map<string, string>();
  for (const name of requests.filter((each) => HEX_32_BYTES.test(each)))
    requestOf.set((await readRecordIn(pathOf("requests", name), domain)).hash, name);
  for (const name of files.filter((each) => HEX_32_BYTES.test(each)))
    await ledger.keepFiles([await readFile(pathOf("files", name))]);

  const [steps, unfinished] = [new Set(exchanges), new Set(pending)];
  async function takeIn(hash: string): Promise<void> {
    const read = async (step: string) =>
      (await readIfPresent(pathOf("exchanges", `${hash}.${step}`)))?.toString();
    const [isOwn, hasBothSignatures] = [steps.has(`${hash}.offer`), steps.has(`${hash}.agreement`)];
    const path = pathOf("exchanges", `${hash}.${hasBothSignatures ? "agreement" : "offer"}`);
    const record = await readRecordIn(path, domain);
    const [reason, address] = [await read("declined"), await read("filed")];
    const bundle = address ? await readSavedBundle(bundlePath(folder, address)) : undefined;
    const signedAt = (await stat(path)).mtime.toISOString();
    const filed = address && { address, at: bundle ? utc(readFilingNote(bundle.note).filed_at) : signedAt };
    await ledger.transaction(async (books) => {
      const by = isOwn ? domain : record.other.domain;
      const entry = await dealFor(books, record, by === domain ? by : null);
      const at = isOwn ? utc(record.draft.agreed_at) : filed ? filed.at : signedAt;
      const offer = enter(entry, record, by, at);
      offer.isSigned = true;
      offer.chargedOn ??= charged.get(hash)?.day ?? at.slice(0, 10);
      if (hasBothSignatures)
        Object.assign(offer, { record: bundle?.record ?? record.text, hasBothSignatures });
      if (reason !== undefined) offer.refusal ??= { reason };
      if (filed) offer.filed ??= filed;
      entry.request ??= requestOf.get(hash);
      await books.save(entry);
      if (bundle?.bitcoin && !unfinished.has(hash)) await books.noteBlock(bundle.bitcoin.height);
      if (!hasBothSignatures || !unfinished.has(hash)) return;
      await books.addPending(hash, entry.key);
      if (bundle) await books.advance(hash, STAGES.sealed);
    });
  }
  // Of a proposal that this party declined, the folder kept only the reason, so there is no deal to list.
  const signed = new Set(
    exchanges.flatMap((name) => /^([0-9a-f]{64})\.(?:offer|agreement)$/.exec(name)?.[1] ?? []),
  );
  const hashes = [...signed];
  for (let from = 0; from < hashes.length; from += AT_ONCE)
    await Promise.all(hashes.slice(from, from + AT_ONCE).map(takeIn));

  await ledger.transaction(async (books) => {
    // An amount with no record beside it still counted in that release, so it does here.
    for (const [hash, { day, currency, amount }] of charged) {
      if (signed.has(hash) || (await books.shared(`old charge ${hash}`))) continue;
      await books.charge([{ period: day, currency, units: toSmallestUnits(amount) }]);
      await books.share(`old charge ${hash}`, day);
    }
    await books.share(done, "taken in");
  });
}

const namesIn = (folder: string): Promise<string[]> =>
  readdir(folder).then(
    (names) => names.sort(),
    (error) => (hasCode(error, "ENOENT") ? [] : Promise.reject(error)),
  );

const readRecordIn = (path: string, domain: string) =>
  naming(path, async () => readStored(await readFile(path, "utf8"), domain));
