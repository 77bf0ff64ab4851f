import { createHash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { readPayment } from "../../src/core/payments/read.js";

const ours = "a1".repeat(32);
const theirs = "b2".repeat(32);
const encoded = (value, encoding = "base64url") => Buffer.from(JSON.stringify(value)).toString(encoding);
const jwt = (payload) => `${encoded({ alg: "ES256" })}.${encoded(payload)}.c2lnbmF0dXJl`;
const hashOf = (text) => createHash("sha256").update(text).digest("base64url");

const settled = { success: true, transaction: "0xfeed", network: "eip155:8453", payer: "0xabc" };
const x402 = { protocol: "x402", reference: "0xfeed", network: "eip155:8453", payer: "0xabc" };
const header = encoded(settled, "base64");
const credential = encoded({ x402Version: 2, accepted: {}, payload: { signature: "0xsecret" } }, "base64");
const withReceipt = (query) => ({
  ...settled,
  extensions: {
    "offer-receipt": {
      info: {
        receipt: {
          format: "eip712",
          signature: "0x1",
          payload: { resourceUrl: `https://s.example/?${query}` },
        },
      },
    },
  },
});
const mpp = { status: "success", method: "stripe", reference: "pi_1", timestamp: "2027-01-04T10:00:00Z" };
const order = { id: "ord_1", checkout_session_id: "cs_1", permalink_url: "https://s.example/1" };
const checkout = { status: "completed", currency: "usd", totals: [{ type: "total", amount: 1350 }], order };
const ap2 = {
  status: "Success",
  iss: "psp.example",
  iat: 1_800_000_000,
  reference: "aGFzaA",
  payment_id: "p1",
};

describe("a payment is read from whatever its payer or payee holds", () => {
  const response = (...lines) => `HTTP/1.1 200 OK\r\n${lines.join("\r\n")}\r\n\r\n`;
  test.each([
    ["a header's value", header],
    ["one that an editor saved", `\uFEFF\r\n  ${header}\r\n\r\n`],
    ["a header's line", `x-payment-response: ${header}`],
    ["a response, whatever was bought", response(`PAYMENT-RESPONSE: ${header}`) + JSON.stringify(mpp)],
    [
      "a response with a large download",
      Buffer.concat([Buffer.from(response(`Payment-Response: ${header}`)), Buffer.alloc(5e6, 255)]),
    ],
    [
      "the trace of both requests",
      `< HTTP/2 402\n< payment-required: ${encoded({ x402Version: 2, accepts: [] })}\n> payment-signature: ${credential}\n< payment-response: ${header}`,
    ],
    [
      "a response whose body has empty lines",
      `HTTP/1.1 100 Continue\r\n\r\n${response("Server: any")}${JSON.stringify(settled).replace(",", ",\n\n")}`,
    ],
    ["the decoded JSON", JSON.stringify(settled, null, 2)],
    ["an MCP result", JSON.stringify({ result: { _meta: { "x402/payment-response": settled } } })],
    [
      "A2A's list, after a failed attempt",
      JSON.stringify({ "x402.payment.receipts": [{ ...settled, success: false }, settled] }),
    ],
    ["headers saved as JSON", JSON.stringify({ "payment-response": header })],
    ["its own reading", x402],
  ])("%s", (_, input) => {
    expect(readPayment(input)).toStrictEqual(x402);
  });

  test.each(["1350.0", '"1350"'])("an amount that is written as %s", (amount) => {
    expect(readPayment(JSON.stringify(checkout).replace("1350", amount)).amount).toBe("1350");
  });

  test.each([
    [encoded(mpp), { protocol: "mpp", reference: "pi_1", method: "stripe", time: mpp.timestamp }],
    [jwt(ap2), { protocol: "ap2", reference: "p1", issuer: "psp.example", time: "2027-01-15T08:00:00Z" }],
    [JSON.stringify(checkout), { protocol: "acp", reference: "ord_1", amount: "1350", currency: "USD" }],
    [
      JSON.stringify({ type: "order_create", data: { ...order, id: undefined } }),
      { protocol: "acp", reference: "cs_1" },
    ],
    ['{"protocol": "sepa", "reference": "RF18 5390"}', { protocol: "sepa", reference: "RF18 5390" }],
  ])("on each rail (%#)", (input, payment) => {
    expect(readPayment(input)).toStrictEqual(payment);
  });
});

describe("a reference that rode in the payment", () => {
  function ap2Chain(agreement) {
    const cart = jwt({ status: "ready_for_complete", currency: "EUR", totals: [], agreement });
    const content = {
      vct: "mandate.payment.1",
      transaction_id: hashOf(cart),
      payment_amount: { amount: 1, currency: "EUR" },
    };
    const mandate = `${jwt({ delegate_payload: [] })}~${encoded(["salt", content])}~`;
    return [cart, mandate, jwt({ ...ap2, reference: hashOf(mandate) })].join("\n");
  }
  test.each([
    ["x402", (value) => encoded(withReceipt(`agreement=${value}&file=${ours}`))],
    ["x402, under another name", (value) => encoded(withReceipt(`deal=${value.toUpperCase()}`))],
    ["MPP", (value) => encoded({ ...mpp, externalId: value })],
    ["AP2", ap2Chain],
    ["ACP's metadata", (value) => JSON.stringify({ ...checkout, metadata: { agreement: value } })],
    [
      "a checkout with unreadable totals",
      (value) => JSON.stringify({ ...checkout, totals: 1, metadata: { agreement: value } }),
    ],
    ["ACP's notes", (value) => JSON.stringify({ ...order, confirmation: { order_notes: `For ${value}.` } })],
    ["a typed payment", (value) => ({ protocol: "sepa", reference: "1", carried: value })],
  ])("is kept if it is this deal's, and refused if not: %s", (_, carrying) => {
    expect(readPayment(carrying(ours), { paymentReference: ["c3".repeat(32), ours] }).carried).toBe(ours);
    expect(readPayment(carrying(theirs)).carried).toBe(theirs);
    expect(() => readPayment(carrying(theirs), { paymentReference: ours })).toThrow(`carries ${theirs}`);
  });

  test("is not confused with a seller's own order number", () => {
    expect(
      readPayment(encoded({ ...mpp, externalId: "1042" }), { paymentReference: ours }),
    ).not.toHaveProperty("carried");
  });
});

test.each([
  [
    encoded({ ...settled, success: false, errorReason: "settlement_pending" }),
    'did not succeed: "settlement_pending"',
  ],
  [jwt({ ...ap2, status: "Error", error: "invalid_mandate" }), 'did not succeed: "invalid_mandate"'],
  [JSON.stringify({ ...checkout, order: { ...order, status: "canceled" } }), "the order was canceled"],
  [JSON.stringify({ ...checkout, status: "ready_for_payment" }), "no completed order"],
  [encoded({ ...settled, transaction: "" }), "names no transaction"],
  [credential, "payment credential"],
  [`X-PAYMENT: ${credential}`, "payment credential"],
  [`Authorization: Payment ${encoded({ challenge: {}, payload: { spt: "secret" } })}`, "payment credential"],
  [{ protocol: "x402", reference: credential }, "payment credential"],
  [{ protocol: "sepa", reference: 17 }, "must be a string"],
  [JSON.stringify([settled, mpp]), "more than one payment"],
  ["", "not a receipt"],
  ['{"protocol": "sepa", "reference": "1",}', "This is not JSON"],
  [Buffer.from(header, "utf16le"), "in UTF-8"],
])("what is no completed payment is refused, and never repeated in the message (%#)", (input, why) => {
  expect(() => readPayment(input)).toThrow(why);
  expect(() => readPayment(input)).not.toThrow(/secret"|0xsecret|eyJ/);
});
