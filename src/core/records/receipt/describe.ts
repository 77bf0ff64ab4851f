import type { JsonReading } from "../../base/json.js";
import { fitShape } from "../../base/shape.js";
import { type RecordDescription, rowsOf, type Section, timeInWords } from "../description.js";
import { stateAfter } from "./lifecycle.js";
import { ReceiptShape } from "./shapes.js";

export function describeReceipt({ value }: JsonReading): RecordDescription | undefined {
  const receipt = fitShape(ReceiptShape, value);
  if (receipt.fault) return undefined;
  const { issuer, agent, commitment, receipt_id, principal_ref, events } = receipt.value;
  const { amount_decimal: amount, currency, expires_at, terms_url } = commitment;
  const { host } = new URL(issuer.id);
  const issuedAt = timeInWords(events[0]?.at ?? "");
  return {
    title: `Issued by ${host}`,
    parties: [
      { name: issuer.id, role: "issuer" },
      { name: agent.id, role: "agent, not authenticated" },
    ],
    subject: `Receipt ${receipt_id}, expiring ${expires_at}`,
    price: { amount, currency },
    answers: {
      // Symbolon requires every display to say that the agent's id is self-asserted.
      who: {
        text: `${host} alone signed it. The agent is not authenticated, and gave its own id as:`,
        quotation: agent.id,
      },
      what: { text: `Commitment ${receipt_id}, on the terms at:`, quotation: terms_url },
      howMuch: { text: "Written out from the signed amount and currency." },
      when: { text: `The issuer dates it ${issuedAt}, and its expiry ${timeInWords(expires_at)}.` },
    },
    events: events.map(({ type, at, actor, detail = {}, kid }) => ({
      state: stateAfter(type),
      at,
      text: `${type}, by the ${actor}`,
      rows: rowsOf({ signing_key: kid, ...(Object.keys(detail).length > 0 && { detail }) }),
    })),
    get sections(): Section[] {
      return [
        {
          title: "Commitment",
          rows: rowsOf({ ...commitment, receipt_id }, "amount_decimal", "currency", "expires_at"),
        },
        { title: "Issuer", rows: rowsOf(issuer, "id", "name") },
        {
          title: "Agent",
          rows: [
            ["id (self-asserted, not authenticated)", agent.id],
            ["principal ref", principal_ref],
          ],
        },
      ];
    },
  };
}
