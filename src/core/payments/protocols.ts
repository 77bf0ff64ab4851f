// The receipts, failures and credentials of x402, MPP, AP2 and ACP, each recognised by its shape.
import * as v from "valibot";
import { toHex, tryBase64 } from "../base/encoding.js";
import { wholeSeconds } from "../base/instant.js";
import { readJson } from "../base/json.js";
import { isJsonObject, type Json, WrittenNumber } from "../base/json-value.js";
import { sha256Hex } from "../base/platform.js";
import { maybe } from "../base/shape.js";

/** A member that the artefact does not give is absent. */
export type Payment = {
  /** `x402`, `mpp`, `ap2` or `acp`, or whatever name was typed in for another rail. */
  protocol: string;
  /** The rail's own name for the payment, such as a transaction's hash. */
  reference: string;
  network?: string;
  method?: string;
  issuer?: string;
  payer?: string;
  /** In the atomic units of a token (x402), or the minor units of `currency`. */
  amount?: string;
  currency?: string;
  time?: string;
  /** The payment reference of a deal, if one rode in the payment. */
  carried?: string;
};

/** What one JSON object turned out to be. `marks` are the values that could be a deal's payment reference. */
export type Artefact =
  | { is: "payment"; payment: Payment; marks?: Marks; mandateHash?: string }
  | { is: "failure"; reason: string }
  | { is: "credential" }
  | { is: "no payment"; what: string };
export type Marks = Record<string, unknown>;

export const Text = v.pipe(v.string(), v.nonEmpty());
const Seconds = v.pipe(
  v.number(),
  v.minValue(0),
  v.maxValue(2 ** 37),
  v.transform((seconds) => wholeSeconds(new Date(seconds * 1000))),
);
const Currency = v.pipe(Text, v.toUpperCase());
/** A whole number, also if it is written as 1350.0 or "1350". */
const Amount = v.pipe(
  v.union([v.number(), v.string(), v.instance(WrittenNumber)]),
  v.transform((amount) => String(amount instanceof WrittenNumber ? amount.value : amount)),
  v.regex(/^[0-9]{1,15}$/),
);
const Total = v.pipe(
  v.array(v.object({ type: Text, amount: maybe(Amount) })),
  v.transform((totals) => totals.find(({ type }) => type === "total")?.amount),
);

/** Makes a reader that answers only for an object of this shape. */
const when =
  <S extends v.GenericSchema>(shape: S, read: (value: v.InferOutput<S>) => Artefact) =>
  (value: Json): Artefact | undefined => {
    const result = v.safeParse(shape, value);
    return result.success ? read(result.output) : undefined;
  };

const SignedReceipt = v.object({
  "offer-receipt": v.object({
    info: v.object({ receipt: v.object({ payload: v.optional(v.unknown()), signature: Text }) }),
  }),
});
const ReceiptPayload = v.object({ resourceUrl: Text, issuedAt: maybe(Seconds), payer: maybe(Text) });

const x402Response = when(
  v.object({
    success: v.boolean(),
    network: v.string(),
    transaction: maybe(Text),
    payer: maybe(Text),
    amount: maybe(Text),
    errorReason: maybe(Text),
    extensions: maybe(SignedReceipt),
  }),
  ({ success, network, transaction, payer, amount, errorReason, extensions }) => {
    // A reverted transaction has a hash too.
    if (!success) return { is: "failure", reason: errorReason ?? "no reason given" };
    if (!transaction) return { is: "no payment", what: "an x402 response that names no transaction" };
    const signed = extensions?.["offer-receipt"].info.receipt;
    const receipt = v.parse(maybe(ReceiptPayload), signed && (signed.payload ?? decode(signed.signature)));
    const url = receipt?.resourceUrl ?? "";
    return {
      is: "payment",
      payment: {
        protocol: "x402",
        reference: transaction,
        network,
        payer: payer ?? receipt?.payer,
        amount,
        time: receipt?.issuedAt,
      },
      marks: URL.canParse(url) ? Object.fromEntries(new URL(url).searchParams) : {},
    };
  },
);

const mppReceipt = when(
  v.object({ status: Text, method: Text, reference: Text, timestamp: Text, externalId: maybe(Text) }),
  ({ status, method, reference, timestamp: time, externalId }) =>
    status === "success"
      ? { is: "payment", payment: { protocol: "mpp", reference, method, time }, marks: { externalId } }
      : { is: "failure", reason: status },
);

const mppProblem = when(
  v.object({ type: v.pipe(Text, v.includes("paymentauth.org/problems/")) }),
  ({ type }) => ({
    is: "failure",
    reason: type.slice(type.lastIndexOf("/") + 1),
  }),
);

const ap2Receipt = when(
  v.object({
    iat: Seconds,
    reference: Text,
    status: maybe(Text),
    result: maybe(Text),
    iss: maybe(Text),
    payment_id: maybe(Text),
    error: maybe(Text),
  }),
  ({ iat: time, reference, result, status = result, iss: issuer, payment_id, error }) => {
    if (status?.toLowerCase() !== "success") return { is: "failure", reason: error ?? status ?? "no status" };
    if (!payment_id) return { is: "no payment", what: "an AP2 Checkout Receipt, not the Payment Receipt" };
    return {
      is: "payment",
      payment: { protocol: "ap2", reference: payment_id, issuer, time },
      mandateHash: reference,
    };
  },
);

const AcpOrder = v.object({
  id: maybe(Text),
  checkout_session_id: Text,
  permalink_url: Text,
  status: maybe(Text),
  confirmation: maybe(v.object({ order_notes: Text })),
});

function fromOrder(
  order: v.InferOutput<typeof AcpOrder>,
  price: Partial<Payment> = {},
  metadata: Marks = {},
): Artefact {
  if (order.status === "canceled") return { is: "failure", reason: "the order was canceled" };
  return {
    is: "payment",
    payment: { protocol: "acp", reference: order.id ?? order.checkout_session_id, ...price },
    marks: { order_notes: order.confirmation?.order_notes.match(/\b[0-9a-f]{64}\b/i)?.[0], ...metadata },
  };
}

const checkout = when(
  v.object({
    status: Text,
    currency: Currency,
    totals: maybe(Total),
    order: maybe(AcpOrder),
    metadata: maybe(v.record(v.string(), v.unknown())),
    messages: maybe(v.array(v.object({ type: maybe(Text), code: maybe(Text) }))),
  }),
  ({ status, currency, totals: amount, order, metadata, messages }) => {
    if (status === "completed" && order) return fromOrder(order, { amount, currency }, metadata);
    const reason = messages?.find(({ type }) => type === "error")?.code;
    return reason
      ? { is: "failure", reason }
      : { is: "no payment", what: "a checkout that has no completed order" };
  },
);

const Credential = v.union([
  v.object({ x402Version: v.number(), payload: v.object({}) }),
  v.object({ challenge: v.object({}), payload: v.object({}) }),
  v.object({ payment_data: v.object({}) }),
  v.object({ delegate_payload: v.array(v.unknown()) }),
  v.object({ vct: v.pipe(Text, v.startsWith("mandate.")) }),
]);

const READERS = [
  when(Credential, () => ({ is: "credential" })),
  x402Response,
  when(
    v.object({ x402Version: v.number(), accepts: v.array(v.unknown()), error: maybe(Text) }),
    ({ error }) => ({
      is: "failure",
      reason: error ?? "payment is still required",
    }),
  ),
  mppReceipt,
  mppProblem,
  ap2Receipt,
  checkout,
  when(AcpOrder, fromOrder),
];

export const artefactOf = (value: Json): Artefact | undefined =>
  READERS.flatMap((read) => read(value) ?? [])[0];

const fromBase64Url = (text: string) => {
  const digits = text
    .replaceAll("-", "+")
    .replaceAll("_", "/")
    .replace(/={1,2}$/, "");
  return tryBase64(digits.padEnd(Math.ceil(digits.length / 4) * 4, "="));
};

/** Any JSON value. The reader takes only objects, so the text is wrapped in one. */
export const parse = (text: string): Json | undefined => readJson(`{"value":${text}}`).value?.value;

/** The JSON in a header's value, which is Base64 in either alphabet, or in the payload of a JWT. */
export function decode(token: string): Json | undefined {
  const [first = "", payload = first] = token.trim().split(".", 2);
  // In Base64, an object starts with "e" and an array with "W".
  const bytes = /^[eW]/.test(payload) ? fromBase64Url(payload) : undefined;
  return bytes && parse(new TextDecoder().decode(bytes));
}

const Mandate = v.tuple([
  v.string(),
  v.object({ transaction_id: Text, payment_amount: v.object({ amount: Amount, currency: Currency }) }),
]);

/** An AP2 receipt names its mandate by hash, and the mandate its checkout. If they are in the text, they add to it. */
export function followMandate(
  mandateHash: string,
  text: string,
): { price?: Partial<Payment>; marks?: Marks } {
  const tokens = text.split(/\s+/);
  const hasHash = (hash: string) => {
    const hex = toHex(fromBase64Url(hash) ?? new Uint8Array());
    // The specification hashes a mandate with its disclosures, and its own code without them.
    return (token: string) => {
      const last = token.split("~~").at(-1) ?? "";
      return [token, last, last.split("~")[0] ?? ""].some((part) => sha256Hex(part) === hex);
    };
  };
  const disclosures = tokens.find(hasHash(mandateHash))?.split("~") ?? [];
  const [, mandate] = disclosures.flatMap((each) => v.parse(maybe(Mandate), decode(each)) ?? []);
  if (typeof mandate !== "object") return {};
  const cart = decode(tokens.find(hasHash(mandate.transaction_id)) ?? "");
  return { price: mandate.payment_amount, marks: isJsonObject(cart) ? cart : {} };
}
