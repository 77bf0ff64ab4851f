import * as v from "valibot";
import { quoted } from "../../base/display.js";
import { type Signer, usableKey } from "../../base/ed25519.js";
import { randomHex, toBase64 } from "../../base/encoding.js";
import { InputError } from "../../base/errors.js";
import { readJson, requirePlainJson } from "../../base/json.js";
import { sha256Hex } from "../../base/platform.js";
import { closedObject, fitShape, valueOrThrow } from "../../base/shape.js";
import { contextOf, eventHash, SIGNATURE_PREFIX, signedBytes, type Verb } from "./events.js";
import {
  type Detail,
  type IssuerKeys,
  IssuerKeysShape,
  MAX_EVENTS,
  MAX_KEYS,
  type Receipt,
  type ReceiptEvent,
  type ReceiptHead,
  ReceiptHeadShape,
  ReceiptShape,
  wellKnownUrl,
} from "./shapes.js";
import { examineReceipt, judgeReceipt } from "./verify.js";

/** The well-known document, and a signer for one of its keys. */
export interface Issuer {
  keys: IssuerKeys;
  signer: Signer;
}

export interface EventDetails {
  /** RFC 3339; the present by default. */
  at?: string;
  actor?: ReceiptEvent["actor"];
  detail?: Detail;
}

const HEAD = ReceiptHeadShape.entries;

/** A receipt without its events. A member with only one legal value may be left out; `receipt_id` is random by default. */
export const ReceiptDescriptionShape = closedObject({
  ...HEAD,
  spec_version: v.optional(HEAD.spec_version),
  receipt_id: v.optional(HEAD.receipt_id),
  issuer: v.partial(HEAD.issuer, ["key_url"]),
  agent: v.partial(HEAD.agent, ["on_behalf_of"]),
});
export type ReceiptDescription = v.InferOutput<typeof ReceiptDescriptionShape>;

export const termsDigest = (terms: Uint8Array): string => `sha256:${sha256Hex(terms)}`;

/** The well-known document with one more key. Older keys stay, since older receipts need them. */
export function addIssuerKey(document: IssuerKeys | undefined, kid: string, publicKey: string): IssuerKeys {
  const keys = document?.keys ?? [];
  if (!usableKey(publicKey)) throw new InputError("bad_key", "The new key is not a usable Ed25519 key.");
  if (keys.some((key) => key.kid === kid))
    throw new InputError("already_exists", `The kid ${quoted(kid)} is taken; choose another.`);
  if (keys.length >= MAX_KEYS) {
    throw new InputError(
      "limit_reached",
      `A key document holds at most ${MAX_KEYS} keys, and dropping one would void the receipts it signed. Issue new receipts from another origin.`,
    );
  }
  const longer = { spec_version: "0.1", keys: [...keys, { kid, alg: "ed25519", pub: publicKey }] };
  return valueOrThrow(fitShape(IssuerKeysShape, longer));
}

/** Starts a receipt with its `intent.quote_requested`, and returns its text. */
export async function issueReceipt(
  description: ReceiptDescription,
  issuer: Issuer,
  first: EventDetails = {},
): Promise<string> {
  requirePlainJson(description);
  const given = valueOrThrow(fitShape(ReceiptDescriptionShape, description));
  const head: ReceiptHead = {
    spec_version: "0.1",
    receipt_id: given.receipt_id ?? `sym_${randomHex(12)}`,
    issuer: { ...given.issuer, key_url: given.issuer.key_url ?? wellKnownUrl(given.issuer.id) },
    principal_ref: given.principal_ref,
    agent: { ...given.agent, on_behalf_of: "principal" },
    commitment: given.commitment,
  };
  const actor = first.actor ?? "agent";
  return extend({ ...head, events: [] }, { ...first, actor, type: "intent.quote_requested" }, issuer);
}

/** Returns the text of the receipt with one more event, or throws an InputError with the reason. */
export async function appendEvent(
  input: string | Uint8Array,
  event: EventDetails & { type: Exclude<Verb, "intent.quote_requested"> },
  issuer: Issuer,
): Promise<string> {
  const receipt = await requireValid(input, issuer, "The receipt is not valid under these keys");
  const seq = receipt.events.length + 1;
  if (seq > MAX_EVENTS)
    throw new InputError("limit_reached", `A receipt holds at most ${MAX_EVENTS} events; issue a new one.`);
  if (seq === MAX_EVENTS && event.type === "commitment.reserved") {
    throw new InputError(
      "limit_reached",
      `A reservation as event ${MAX_EVENTS} could never be released; issue a new receipt.`,
    );
  }
  return extend(receipt, event, issuer);
}

async function extend({ events, ...head }: Receipt, event: EventDetails & { type: Verb }, issuer: Issuer) {
  const key = issuer.keys.keys.findLast(({ pub }) => pub === issuer.signer.publicKey);
  if (!key)
    throw new InputError("wrong_key", "The signing key is not in the issuer's key document; add it first.");
  const { type, at = new Date().toISOString(), actor = "issuer", detail } = event;
  requirePlainJson({ at, actor, detail });
  const core = {
    seq: events.length + 1,
    type,
    at,
    actor,
    ...(detail && { detail }),
    prev_hash: events.at(-1)?.hash ?? null,
    kid: key.kid,
  };
  // Only a well-formed event has a canonical form to hash.
  valueOrThrow(fitShape(ReceiptShape, { ...head, events: [...events, { ...core, ...UNSIGNED }] }));

  const hash = eventHash(contextOf(head), core);
  const sig = SIGNATURE_PREFIX + toBase64(await issuer.signer.sign(signedBytes(hash)));
  const text = `${JSON.stringify({ ...head, events: [...events, { ...core, hash, sig }] }, null, 2)}\n`;
  // The verifier checks every result, so the issuer can never make a receipt that it would refuse.
  await requireValid(text, issuer, "The event was refused");
  return text;
}

const UNSIGNED = { hash: `sha256:${"0".repeat(64)}`, sig: SIGNATURE_PREFIX + toBase64(new Uint8Array(64)) };

async function requireValid(input: string | Uint8Array, { keys }: Issuer, refusal: string): Promise<Receipt> {
  const examination = examineReceipt(readJson(input));
  const report = await judgeReceipt(examination, fitShape(IssuerKeysShape, keys), new Date().toISOString());
  if (report.verdict !== "valid" || !examination.examined)
    throw new InputError("refused", `${refusal}: ${report.why}`);
  return examination.examined.receipt;
}
