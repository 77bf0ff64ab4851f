// Reads what a payer or payee holds after a payment over x402, MPP, AP2 or ACP. No signature is checked and no
// payment is verified: the result is only what the artefact says, for a party to put into its own statement.
import * as v from "valibot";
import { quoted } from "../base/display.js";
import { HEX_32_BYTES, toUtf8 } from "../base/encoding.js";
import { InputError } from "../base/errors.js";
import { MAX_JSON_BYTES, readJson } from "../base/json.js";
import { isJsonObject, type Json } from "../base/json-value.js";
import {
  type Artefact,
  artefactOf,
  decode,
  followMandate,
  type Marks,
  type Payment,
  parse,
  Text,
} from "./protocols.js";

/** Looks inside any wrapping, such as an MCP result, an A2A message or a posted order. */
function artefactsIn(value: Json | undefined, mayDecode = true): Artefact[] {
  if (typeof value === "string")
    return mayDecode ? artefactsIn(decode(value.replace(/^Payment /i, "")), false) : [];
  const artefact = isJsonObject(value) && artefactOf(value);
  if (artefact) return [artefact];
  const inner = isJsonObject(value) || Array.isArray(value) ? Object.values(value) : [];
  return inner.flatMap((item) => artefactsIn(item, mayDecode));
}

const PAYMENT_HEADER =
  /^[ \t<>]*(?:(?:x-)?payment(?:-response|-receipt|-signature|-required)?|authorization):[ \t]*(.+)$/gim;

function artefactsInText(text: string): Artefact[] {
  const inHeaders = artefactsIn([...text.matchAll(PAYMENT_HEADER)].map(([, value = ""]) => value));
  // What was bought can be any JSON, so a body counts only where the headers do not tell the outcome.
  if (inHeaders.some(({ is }) => is === "payment" || is === "failure")) return inHeaders;
  const body = text.replace(/^(?:HTTP\/.*?\n\r?\n)+/s, "");
  return [...inHeaders, ...artefactsIn(parse(body) ?? text.split(/\s+/))];
}

/** No protocol has a name for the reference. Ours is `agreement`; without that, any hash could be one. */
function referencesIn(marks: Marks): string[] {
  const hashes = (values: unknown[]) =>
    values
      .flatMap((value) => (typeof value === "string" ? value.toLowerCase() : []))
      .filter((text) => HEX_32_BYTES.test(text));
  const named = hashes([marks.agreement]);
  return named.length > 0 ? named : hashes(Object.values(marks));
}

const BY_HAND = 'To name a payment by hand, give {"protocol": "…", "reference": "…"}.';

function refusalOf(artefacts: Artefact[]): InputError {
  const last = artefacts.findLast(({ is }) => is === "failure") ?? artefacts.at(-1);
  if (last?.is === "failure")
    return new InputError("refused", `This payment did not succeed: ${quoted(last.reason)}.`);
  if (last?.is === "credential")
    return new InputError(
      "refused",
      "This is a payment credential, which whoever holds it may be able to spend. Keep it secret, and give the receipt that answered it, such as the PAYMENT-RESPONSE header.",
    );
  const what = last?.is === "no payment" ? last.what : "not a receipt of x402, MPP, AP2 or ACP in UTF-8";
  return new InputError("wrong_kind", `This is ${what}. ${BY_HAND}`);
}

function findPayment(text: string): { payment: Payment; marks?: Marks } {
  const artefacts = artefactsInText(text);
  const payments = artefacts.filter((artefact) => artefact.is === "payment");
  const [first] = payments;
  const fault = artefacts.length === 0 && text.startsWith("{") && readJson(text).fault;
  if (fault) throw new InputError(fault.code, fault.why);
  if (!first) throw refusalOf(artefacts);
  if (payments.some(({ payment }) => payment.reference !== first.payment.reference))
    throw new InputError("bad_shape", "This holds more than one payment. Give them one at a time.");
  if (!first.mandateHash) return first;
  const { price, marks } = followMandate(first.mandateHash, text);
  return { payment: { ...first.payment, ...price }, marks };
}

const TypedIn = v.objectWithRest({ protocol: Text, reference: Text }, v.string());

function typedIn(value: unknown): { payment: Payment; marks: Marks } {
  const { success, output: payment } = v.safeParse(TypedIn, value);
  if (!success)
    throw new InputError(
      "bad_shape",
      `A payment needs a protocol and a reference, and each member must be a string. ${BY_HAND}`,
    );
  const pasted = artefactsInText(Object.values(payment).join("\n")).filter(({ is }) => is === "credential");
  if (pasted.length > 0) throw refusalOf(pasted);
  return { payment, marks: { agreement: payment.carried } };
}

/**
 * Takes a header's value, a saved HTTP response, a JSON body, or `{ protocol, reference }` for any other rail.
 * Throws for a failed payment, a credential, and a payment that carries a reference other than `paymentReference`.
 * A deal that was amended has several references, and any of them will do.
 */
export function readPayment(
  input: string | Uint8Array | Payment,
  { paymentReference }: { paymentReference?: string | readonly string[] } = {},
): Payment {
  const bytes =
    input instanceof Uint8Array ? input : toUtf8(typeof input === "string" ? input : JSON.stringify(input));
  // A saved response can end in a large download. Its headers come first.
  const text = new TextDecoder().decode(bytes.subarray(0, MAX_JSON_BYTES / 4)).trim();
  const { value } = readJson(text);
  const { payment, marks = {} } = typeof value?.protocol === "string" ? typedIn(value) : findPayment(text);

  const found = referencesIn(marks);
  const own = paymentReference === undefined ? found : [paymentReference].flat();
  const carried = found.find((reference) => own.includes(reference));
  if (!carried && found.length > 0)
    throw new InputError(
      "mismatch",
      `This payment carries ${found[0]}, which is not this deal's payment reference.`,
    );
  return JSON.parse(JSON.stringify({ ...payment, carried }));
}
