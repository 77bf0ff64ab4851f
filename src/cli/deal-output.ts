// A party's deals as text for a terminal, and as a spreadsheet.
import type { Deal, DealStatement } from "../agent/deal.js";
import { inQuotes } from "../agent/errors.js";
import type { Offered } from "../agent/exchange/proposal.js";
import { priceText } from "../agent/ledger/amounts.js";
import type { Budget } from "../agent/ledger/budget.js";
import { changeAwaitsDecision, offerInWords, priceInWords } from "../agent/tools/results.js";
import { quoted } from "../core/base/display.js";
import { readJson } from "../core/base/json.js";
import { describeAgreement } from "../core/records/agreement/describe.js";
import { STATEMENT_WORDS } from "../core/records/statement/format.js";
import type { Output } from "../disk/output.js";
import { csvOf } from "../render/csv.js";
import { inColumns } from "./output.js";

const indented = (lines: string[]) => lines.map((line) => `  ${line}`);

/** An agreed deal can have ended, or have an amendment that waits for an answer. */
function stateOf(deal: Deal): string {
  if (deal.ended) return `${deal.state}, ended`;
  return changeAwaitsDecision(deal) ? "agreed, change awaits decision" : deal.state;
}

export function dealsTable(deals: Deal[]): string[] {
  if (deals.length === 0) return ["There are no such deals."];
  const rows = deals.map((deal) => [
    deal.id,
    stateOf(deal),
    (deal.filed_at ?? deal.opened_at).slice(0, 10),
    deal.counterparty,
    deal.role,
    deal.price ? priceText(deal.price) : "",
    quoted(deal.what),
  ]);
  return inColumns([["id", "state", "date", "counterparty", "role", "price", "what"], ...rows]);
}

export function dealLines(domain: string, deal: Deal, waiting: Offered[]): string[] {
  const facts = {
    deal: deal.id,
    state: stateOf(deal),
    with: deal.counterparty,
    what: inQuotes(deal.what),
    price: priceInWords(domain, deal),
    address: deal.address,
    bundle: deal.file,
    payment_reference: deal.payment_reference,
    "open until": deal.open_until,
  };
  const offers = deal.offers.map(
    (offer) =>
      `${offer.at}  ${offerInWords(offer)}${offer.reason ? `; the answer was ${inQuotes(offer.reason)}` : ""}`,
  );
  const statements = indented(deal.statements.flatMap(statementLines));
  return [
    ...inColumns(Object.entries(facts).flatMap(([label, value]) => (value ? [[label, value]] : []))),
    "",
    "Offers:",
    ...indented(offers),
    ...(statements.length > 0 ? ["", "Statements, each only its party's word:", ...statements] : []),
    ...waiting.flatMap((offer) => linesToDecideOn(domain, offer)),
  ];
}

/** Whoever decides must see all that would be signed. */
function linesToDecideOn(domain: string, offer: Offered): string[] {
  const { record, signing_sha256, changes, disclosure } = offer;
  const changed = changes?.map(
    ({ pointer, before, after }) => `${pointer}: ${JSON.stringify(before)} becomes ${JSON.stringify(after)}`,
  );
  const page = disclosure?.text
    .trimEnd()
    .split(/\r?\n/)
    .map((line) => `> ${line}`);
  const sections = describeAgreement(readJson(record))?.sections ?? [];
  return [
    "",
    `This offer awaits a decision. ${priceInWords(domain, offer)}`,
    ...(changed ? indented(["What it changes", ...indented(changed)]) : []),
    ...indented(sections.flatMap(({ title, rows }) => [title, ...indented(inColumns(rows))])),
    ...(page
      ? indented(["The page that it pins, which can differ from the one at the URL", ...indented(page)])
      : []),
    `To sign exactly this: chirograph deal accept ${signing_sha256}, with the party's flags.`,
  ];
}

export function statementLines({ filed_at, by, type, text, files = [], payment }: DealStatement): string[] {
  const details = [
    text && `text     ${JSON.stringify(text)}`,
    ...files.map(({ name, sha256 }) => `file     ${quoted(name)}, ${sha256}`),
    payment && `payment  ${quoted(payment.protocol)}, ${inQuotes(payment.reference)}; declared, not verified`,
  ];
  return [
    `${filed_at}  ${by} states ${STATEMENT_WORDS[type]}.`,
    ...indented(details.flatMap((line) => line || [])),
  ];
}

const BUDGET_COLUMNS = [
  ["each", "most for each"],
  ["open", "open offers"],
  ["spent_today", "spent today"],
  ["left_today", "left today"],
  ["spent_this_month", "spent this month"],
  ["left_this_month", "left this month"],
] as const;

export function budgetLines({ day, currencies }: Budget): string[] {
  const heads = ["", ...BUDGET_COLUMNS.map(([, head]) => head)];
  const rows = Object.entries(currencies).map(([currency, budget]) => [
    currency,
    ...BUDGET_COLUMNS.map(([name]) => budget[name] ?? "-"),
  ]);
  const table = rows.length > 0 ? inColumns([heads, ...rows]) : ["Nothing is spent or offered."];
  return [`On ${day} (UTC):`, ...table];
}

// biome-ignore format: a list of names
const COLUMNS = ["id", "state", "opened_at", "filed_at", "payer", "payee", "amount", "currency", "payment_reference",
  "last_step", "last_step_by", "last_step_at", "counterparty", "what", "agreement_id", "address", "file",
  "declared_payments"] as const;

export const DEALS_CSV: Output = {
  replaces: {
    what: "an earlier list of deals",
    recognises: (content) =>
      content
        .toString()
        .replace(/^\uFEFF/, "")
        .startsWith(`${COLUMNS.join()}\r\n`),
  },
};

export const dealsCsv = (domain: string, deals: Deal[]): string =>
  csvOf(
    deals.map((deal) => rowOf(domain, deal)),
    [...COLUMNS],
  );

function rowOf(domain: string, deal: Deal): Record<(typeof COLUMNS)[number], string> {
  const { id, state, opened_at, counterparty, role, what, agreement_id } = deal;
  const [payer = "", payee = ""] = { payer: [domain, counterparty], payee: [counterparty, domain], peer: [] }[
    role
  ];
  const last = stepsOf(deal).at(-1);
  const payments = deal.statements.flatMap(({ type, payment }) =>
    payment ? `${type === "refunded" ? "refund " : ""}${payment.protocol} ${payment.reference}` : [],
  );
  return {
    id,
    state,
    opened_at,
    filed_at: deal.filed_at ?? "",
    payer,
    payee,
    amount: deal.price?.amount ?? "",
    currency: deal.price?.currency ?? "",
    payment_reference: deal.payment_reference ?? "",
    last_step: last?.step ?? state,
    last_step_by: last?.by ?? "",
    last_step_at: last?.at ?? "",
    counterparty,
    what,
    agreement_id,
    address: deal.address ?? "",
    file: deal.file ?? "",
    declared_payments: [...new Set(payments)].join("; "),
  };
}

/** All that is on file, in order. */
function stepsOf({ offers, statements }: Deal): { step: string; by: string; at: string }[] {
  const agreements = offers.flatMap(({ filed_at: at, amends, ends }) =>
    at ? { step: ends ? "ended" : amends ? "amended" : "agreed", by: "both", at } : [],
  );
  return [
    ...agreements,
    ...statements.map(({ type, by, filed_at }) => ({ step: type, by, at: filed_at })),
  ].sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
}
