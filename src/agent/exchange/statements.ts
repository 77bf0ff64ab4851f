// What happens after the signatures: this party's statements, and the one file that holds a whole deal.
import * as v from "valibot";
import { ServiceError } from "../../client/client.js";
import { messageOf } from "../../core/base/display.js";
import { InputError } from "../../core/base/errors.js";
import { wholeSeconds } from "../../core/base/instant.js";
import { MAX_JSON_BYTES } from "../../core/base/json.js";
import { sha256Hex } from "../../core/base/platform.js";
import {
  AnyString,
  closedObject,
  fitShape,
  listOf,
  oneOf,
  Sha256Hex,
  valueOrThrow,
} from "../../core/base/shape.js";
import { readPayment } from "../../core/payments/read.js";
import { canonicalJson } from "../../core/records/agreement/canonical.js";
import { type Bundle, writeDealFile } from "../../core/records/bundle.js";
import {
  readStatement,
  STATEMENT_TYPES,
  type Statement,
  type StatementType,
  signStatement,
} from "../../core/records/statement/statement.js";
import { retrying } from "../../net/retry.js";
import type { PartyContext } from "../context.js";
import { type DealStatement, findDeal, statementsOf } from "../deal.js";
import {
  agreementInForce,
  agreementsOf,
  type DealEntry,
  filedIn,
  idOf,
  type StatementEntry,
} from "../ledger/entry.js";
import { unlessAborted } from "../waiting.js";
import { partsOf } from "./filing.js";
import { requireCurrentKey } from "./signing.js";

export interface StatementRequest {
  type: StatementType;
  text?: string;
  /** Only a file's name and hash are stated. Its content never leaves the party. */
  files?: ({ name: string; sha256: string } | { name: string; content: string | Uint8Array })[];
  /** What the payer or payee holds after the payment, or `{ protocol, reference }` for any other rail. */
  payment?: Parameters<typeof readPayment>[0];
}

export interface Stated extends DealStatement {
  /** True if this party had already filed the same statement, so that nothing was added. */
  repeated: boolean;
}

type Content = Pick<Statement, "type" | "text" | "files" | "payment">;

const STATING_SECONDS = 45;

const FileShape = v.lazy((given) =>
  given instanceof Object && "content" in given
    ? v.pipe(
        closedObject({
          name: AnyString,
          content: v.union([AnyString, v.instance(Uint8Array)], "must be text or bytes"),
        }),
        v.transform(({ name, content }) => ({ name, sha256: sha256Hex(content) })),
      )
    : closedObject({ name: AnyString, sha256: Sha256Hex }),
);

const RequestShape = closedObject({
  type: oneOf(...STATEMENT_TYPES),
  text: v.optional(AnyString),
  files: v.optional(listOf(FileShape)),
  payment: v.optional(v.unknown()),
});

/**
 * Each statement names the last one that is on file, and the recorder files only one successor of that. So when two
 * calls race, one is refused, reads the feed, and then either finds its own words on file or goes on after them.
 */
export async function state(
  party: PartyContext,
  name: string,
  request: StatementRequest,
  signal: AbortSignal,
): Promise<Stated> {
  const { type, text, files } = valueOrThrow(fitShape(RequestShape, request));
  const attempt = async () => {
    await unlessAborted(party.feed.read(), signal);
    const deal = await agreedDeal(party, name);
    const paymentReference = agreementsOf(deal).map((agreement) => agreement.paymentReference);
    const payment =
      request.payment === undefined ? undefined : readPayment(request.payment, { paymentReference });
    const content = { type, text: text || undefined, files: files?.length ? files : undefined, payment };
    const earlier = repeatedIn(deal, party.domain, content);
    signal.throwIfAborted();
    const { entry, address } = earlier ? { ...earlier, entry: deal } : await signNext(party, deal, content);
    const filed = await party.filing.file(entry, address, signal, STATING_SECONDS);
    const statement = statementsOf(filed.entry, party.folder).find((each) => each.address === address);
    if (!statement) throw new RangeError(`The ledger did not keep ${address}.`);
    return { ...statement, repeated: earlier !== undefined };
  };
  const shouldRetry = (error: Error) =>
    error instanceof ServiceError && Boolean(error.document.codes?.includes("broken_chain"));
  return retrying(attempt, { patienceSeconds: STATING_SECONDS, firstSeconds: 0.05, signal, shouldRetry });
}

async function agreedDeal(party: PartyContext, name: string): Promise<DealEntry> {
  const entry = await findDeal(party, name);
  if (agreementInForce(entry)) return entry;
  throw new InputError("not_ready", `The deal ${idOf(entry)} has no agreement on file.`);
}

const saysTheSame = ({ record }: StatementEntry, content: Content) => {
  const { type, text, files, payment } = readStatement(record);
  return textOf({ type, text, files, payment }) === textOf(content);
};
const textOf = (content: Content) => canonicalJson(JSON.parse(JSON.stringify(content)));

/** A bare type, such as "disputed", can be meant again after this party has said something else. Details cannot. */
function repeatedIn(entry: DealEntry, domain: string, content: Content): StatementEntry | undefined {
  const own = entry.statements.filter(({ by, filed }) => by === domain && filed);
  const hasDetails = content.text ?? content.files ?? content.payment;
  const newest = own.slice(-1).filter(({ agreement }) => agreement === agreementInForce(entry)?.hash);
  return (hasDetails ? own : newest).findLast((statement) => saysTheSame(statement, content));
}

/** The statement is in the ledger before it leaves, so that the feed never shows it as somebody else's. */
async function signNext(party: PartyContext, deal: DealEntry, content: Content) {
  const { domain, signer, ledger, now } = party;
  const agreement = agreementInForce(deal)?.hash ?? "";
  const lastBy = (party: string) =>
    deal.statements.findLast((each) => each.agreement === agreement && each.by === party && each.filed)
      ?.address ?? null;
  const [previous, seen] = [lastBy(domain), lastBy(deal.counterparty)];
  const place = { agreement, by: { domain }, previous, seen };
  const record = await signStatement({ ...content, ...place, stated_at: wholeSeconds(now()) }, signer);
  let signed: StatementEntry = {
    address: sha256Hex(record),
    record,
    agreement,
    by: domain,
    previous,
    publicKey: signer.publicKey,
  };
  const entry = await ledger.change(deal.key, async ({ statements }, books) => {
    await requireCurrentKey(books, signer.publicKey);
    // Sent before, or by a simultaneous call, and not yet seen on file.
    const sent = statements.find(
      (each) =>
        each.agreement === agreement &&
        each.publicKey === signer.publicKey &&
        each.previous === previous &&
        saysTheSame(each, content),
    );
    if (sent) signed = sent;
    else statements.push(signed);
  });
  return { entry, address: signed.address };
}

/** The deal file's text, and the address of its first agreement. It needs no service if the folder has the bundles. */
export async function exportDeal(
  party: PartyContext,
  name: string,
): Promise<{ address: string; text: string }> {
  const { feed, filing, closed, emit } = party;
  const isOnline = await feed.tryRead();
  const entry = await agreedDeal(party, name);
  const warn = (message: string) => emit({ type: "problem", deal: idOf(entry), message });
  const saved = [];
  for (const { hash } of filedIn(entry)) {
    // Also a bundle that has its block, since witnesses may have cosigned after that.
    if (isOnline)
      await filing
        .complete(entry, hash, closed)
        .catch((error) => warn(`Could not update the bundle of ${hash}: ${messageOf(error)}`));
    saved.push((await filing.file(entry, hash, closed)).evidence);
  }
  const bundles = saved.map(({ bundle }) => partsOf(bundle)).sort((a, b) => a.log.index - b.log.index);
  return { address: saved[0]?.address ?? "", text: dealFileWithin(MAX_JSON_BYTES, bundles, warn) };
}

/** A verifier reads only so much, and the other party chooses much of what a deal holds. */
export function dealFileWithin(limit: number, bundles: Bundle[], warn: (message: string) => void): string {
  const whole = writeDealFile(bundles);
  if (whole.length <= limit) return whole;
  // A pinned file need be in only the first bundle that pins it.
  const included = new Set<string>();
  const isFirst = ([sha256]: [string, string]) => !included.has(sha256) && included.add(sha256);
  const shared = writeDealFile(
    bundles.map(({ pinned, ...bundle }) => ({
      ...bundle,
      pinned: pinned && Object.fromEntries(Object.entries(pinned).filter(isFirst)),
    })),
  );
  if (shared.length <= limit) return shared;
  const bare = writeDealFile(bundles.map(({ pinned: _, ...bundle }) => bundle));
  const advice = "Hand over the deal's bundles from the evidence folder";
  if (bare.length > limit)
    throw new InputError("too_large", `This deal is larger than a verifier reads as one file. ${advice}.`);
  warn(`The pinned files were left out, since a verifier would not read so large a file. ${advice} too.`);
  return bare;
}
