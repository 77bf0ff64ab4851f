// The only place where a party's key is used, so nothing is signed without being counted and written down.
import * as v from "valibot";
import { InputError } from "../../core/base/errors.js";
import { readShape } from "../../core/base/shape.js";
import { RefusedError } from "../../core/records/agreement/remarks.js";
import { type SignedAgreement, signAgreement } from "../../core/records/agreement/sign.js";
import { verifyAgreement } from "../../core/records/agreement/verify.js";
import type { PartyContext } from "../context.js";
import { checkLimits } from "../ledger/limits.js";
import { ProfileReader } from "../profile/profile-reader.js";
import { type Deal, readDeal, requireRecorder } from "./deal.js";
import { requireTrueLowerBound } from "./lower-bound.js";

/** A deal that is within the limits, and counted in the day's total. */
export interface Permit {
  /** Returns the record with this party's signature, once that is on disk. */
  sign(): Promise<string>;
  /** Takes the deal off the day's total again. Only for a deal that was never signed. */
  release(): Promise<void>;
}

/** Throws a LimitError if the limits forbid the deal. The caller holds the exchange's lock. */
export async function permitToSign(party: PartyContext, deal: Deal): Promise<Permit> {
  const { folder, limits, totals, signer, profile } = party;
  const { id } = deal;
  const charge = limits && checkLimits(limits, deal);
  const wasSigned = (await folder.read(id, "offer")) ?? (await folder.read(id, "agreement"));
  const release = charge && !wasSigned ? await totals.reserve(id, charge) : async () => {};
  return {
    release,
    async sign() {
      const signed = await signAgreement(deal.text, signer, { domain: profile.domain }).catch(
        async (error) => {
          await release();
          throw error;
        },
      );
      await folder.write(id, signed.counterparty === "valid" ? "agreement" : "offer", signed.text);
      return signed.text;
    },
  };
}

export interface SignedRecord extends Pick<SignedAgreement, "counterparty_key_checked" | "caveat"> {
  record: string;
  signing_sha256: string;
  counterparty: "valid" | "not_signed_yet";
}

/** Signs a record that was drafted elsewhere, and that its caller will carry to the other party. */
export async function signRecord(
  party: PartyContext,
  text: string,
  signal: AbortSignal,
): Promise<SignedRecord> {
  const { profile, folder, limits, dialler } = party;
  const deal = readDeal(text, profile);
  // First, so that a domain that is not listed is never contacted.
  if (limits) checkLimits(limits, deal);
  requireRecorder(deal, profile);
  const { other, id } = deal;
  const published = await new ProfileReader(dialler, other.domain, signal)
    .key(other.key_url)
    .catch(() => signal.throwIfAborted());
  if (published && published !== other.public_key_ed25519_b64)
    throw new InputError("wrong_key", `The key in the record is not the one that ${other.domain} publishes.`);
  await requireTrueLowerBound(party, deal, signal);

  const record = await folder.withExchange(id, async () => (await permitToSign(party, deal)).sign());
  return {
    record,
    signing_sha256: id,
    counterparty: deal.draft.signature_entries.includes(other.domain) ? "valid" : "not_signed_yet",
    counterparty_key_checked: Boolean(published),
    ...(!published && {
      caveat: `The key of ${other.domain} could not be fetched, so only the record's own claim to it was checked.`,
    }),
  };
}

const EntriesShape = v.object({ signatures: v.array(v.object({ domain: v.string() })) });

/** Throws unless the text is canonical and exactly these parties have signed it, under the keys in the record. */
export async function requireSignedBy(text: string, ...domains: string[]): Promise<void> {
  const { refusals, signatures = [] } = await verifyAgreement(text);
  const faults = refusals.filter(({ code }) => code !== "one_sided");
  if (faults.length > 0) throw new RefusedError(faults);
  // Nothing signs an entry's own spelling of its domain, so the exchange allows only one.
  const entries = readShape(EntriesShape, text).value?.signatures ?? [];
  const signers = entries
    .filter((_, index) => signatures[index]?.result === "valid")
    .map(({ domain }) => domain);
  if (signatures.length !== domains.length || !domains.every((domain) => signers.includes(domain)))
    throw new InputError(
      "mismatch",
      `The record must be signed by ${domains.join(" and ")}, spelled so, and by nobody else.`,
    );
}
