import type { JsonReading } from "../../base/json.js";
import { fitShape } from "../../base/shape.js";
import { type RecordDescription, rowsOf } from "../description.js";
import { ReceiptShape } from "./shapes.js";

export function describeReceipt({ value }: JsonReading): RecordDescription | undefined {
  const receipt = fitShape(ReceiptShape, value);
  if (receipt.fault) return undefined;
  const { issuer, agent, commitment, receipt_id, principal_ref, events } = receipt.value;
  const { amount_decimal: amount, currency, ...terms } = commitment;
  return {
    title: `Issued by ${new URL(issuer.id).host}`,
    parties: [
      { name: issuer.id, role: "issuer" },
      { name: agent.id, role: "agent, not authenticated" },
    ],
    subject: `Receipt ${receipt_id}, expiring ${terms.expires_at}`,
    price: { amount, currency },
    events: events.map(({ type, at, actor, detail = {}, kid }) => ({
      title: type,
      text: `${at}, by the ${actor}; signed with the key ${kid}`,
      rows: Object.keys(detail).length > 0 ? rowsOf(detail) : [],
    })),
    sections: [
      {
        title: "Commitment",
        rows: [["amount", `${amount} ${currency}`], ...rowsOf({ ...terms, receipt_id }, "expires_at")],
      },
      { title: "Issuer", rows: rowsOf(issuer, "id", "name") },
      {
        title: "Agent",
        rows: [
          ["id (self-asserted, not authenticated)", agent.id],
          ["principal ref", principal_ref],
        ],
      },
    ],
  };
}
