// The assertions of a conduct-v1 walk, worked out from an agent's card and its endpoint's answer. Nothing here fetches.
import * as v from "valibot";
import { printable } from "../../core/base/display.js";
import { maybe } from "../../core/base/shape.js";
import { type AssertionName, COMPENSATION, CONDUCT_URI, CONDUCT_URIS } from "../../core/conduct/walk.js";
import type { Download } from "../../net/request.js";

/** A result of null means that the assertion does not apply, and its note says why. */
export interface Assertion {
  name: AssertionName;
  result: boolean | null;
  nodes: number[];
  note?: string;
}

/** Short and printable, since it goes into a record that is kept for good. */
export const HttpsUrl = v.pipe(
  v.string(),
  v.regex(/^https:\/\/[^\s\p{C}]{1,2000}$/u),
  v.check((url) => URL.canParse(url)),
);

export const jsonIn = <S extends v.GenericSchema>(
  shape: S,
  { body }: Download,
): v.InferOutput<S> | undefined =>
  v.parse(maybe(v.pipe(v.string(), v.parseJson(), shape)), new TextDecoder().decode(body));

const Extension = v.object({
  uri: v.string(),
  required: v.optional(v.unknown()),
  params: v.optional(v.unknown()),
});
const Interface = v.object({ url: v.string(), protocolVersion: v.string(), tenant: maybe(v.string()) });

export const CardShape = v.object({
  capabilities: maybe(v.object({ extensions: v.array(maybe(Extension)) })),
  supportedInterfaces: maybe(v.array(maybe(Interface))),
  protocolVersion: maybe(v.string()),
  signatures: maybe(v.array(v.unknown())),
  compensation: v.optional(v.unknown()),
  paymentMethods: maybe(v.array(v.string())),
  pricing: maybe(v.object({ model: v.string() })),
  x402: maybe(v.boolean()),
});
export type Card = v.InferOutput<typeof CardShape>;

export const listingsOf = (card: Card, uris: string[]) =>
  (card.capabilities?.extensions ?? []).flatMap((each) => (each && uris.includes(each.uri) ? each : []));

const Compensation = v.object(COMPENSATION);
const Parameters = v.object({
  compensation: v.optional(v.unknown()),
  measured_endpoints: maybe(v.pipe(v.array(HttpsUrl), v.nonEmpty())),
  conduct_record: maybe(HttpsUrl),
  witness_intake: maybe(HttpsUrl),
});

export type Declaration = v.InferOutput<typeof Parameters> & {
  /** The spelling that the card used. */
  uri: string;
  isWellFormed: boolean;
  wire: "1.0" | "0.3";
  tenant: string | undefined;
};

/** Undefined if the card does not declare conduct-v1. */
export function declarationIn(card: Card): Declaration | undefined {
  const listings = listingsOf(card, CONDUCT_URIS);
  const [first, ...others] = listings.map(({ params }) => v.parse(maybe(Parameters), params) ?? {});
  if (!first || !listings[0]) return undefined;
  const copies = [first, ...others, ...(card.compensation ? [card] : [])].map(({ compensation }) =>
    JSON.stringify(v.parse(maybe(Compensation), compensation)),
  );
  const hasPointers = first.measured_endpoints && first.conduct_record && first.witness_intake;
  const isOptional = listings.every(({ required }) => required !== true);

  const interfaces = (card.supportedInterfaces ?? []).filter(
    (each) => each?.url === first.measured_endpoints?.[0],
  );
  const chosen = interfaces.find((each) => each?.protocolVersion.startsWith("1.")) ?? interfaces[0];
  return {
    ...first,
    uri: listings[0].uri,
    isWellFormed: Boolean(hasPointers && isOptional) && copies.every((copy) => copy && copy === copies[0]),
    wire: (chosen ?? card).protocolVersion?.startsWith("0.") ? "0.3" : "1.0",
    tenant: chosen?.tenant || undefined,
  };
}

const extensionHeader = ({ wire }: Declaration) => (wire === "1.0" ? "a2a-extensions" : "x-a2a-extensions");

/** The one message that a walk sends to the measured endpoint. It never pays. */
export function greetingFor(declaration: Declaration) {
  const text = "a2a-conduct-walk-v1: reading the conduct pointers of this agent";
  const messageId = crypto.randomUUID();
  const { wire, tenant } = declaration;
  const call =
    wire === "1.0"
      ? {
          method: "SendMessage",
          params: { tenant, message: { messageId, role: "ROLE_USER", parts: [{ text }] } },
        }
      : {
          method: "message/send",
          params: { message: { kind: "message", messageId, role: "user", parts: [{ kind: "text", text }] } },
        };
  return {
    method: "POST",
    headers: {
      "content-type": "application/json",
      [extensionHeader(declaration)]: CONDUCT_URI,
      ...(wire === "1.0" && { "a2a-version": wire }),
    },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, ...call }),
  };
}

const WithMetadata = v.object({ metadata: maybe(v.record(v.string(), v.unknown())) });
const MessageOrTask = v.object({
  ...WithMetadata.entries,
  kind: maybe(v.picklist(["message", "task"])),
  status: maybe(v.object({ message: WithMetadata })),
});
const Reply = v.object({
  result: v.object({ ...MessageOrTask.entries, message: maybe(MessageOrTask), task: maybe(MessageOrTask) }),
});

/** The extension's keys in the answer's metadata, without their prefix. Undefined if no A2A result came. */
function echoIn(answer: Download, { wire }: Declaration): Record<string, unknown> | undefined {
  const result = answer.status === 200 ? jsonIn(Reply, answer)?.result : undefined;
  const reply = wire === "1.0" ? (result?.message ?? result?.task) : result?.kind && result;
  if (!reply) return undefined;
  const echoes = [reply.metadata, reply.status?.message.metadata].map((metadata = {}) =>
    Object.entries(metadata).flatMap(([key, value]) =>
      key.startsWith(`${CONDUCT_URI}/`) ? [[key.slice(CONDUCT_URI.length + 1), value] as const] : [],
    ),
  );
  return Object.fromEntries(echoes.find((entries) => entries.length > 0) ?? []);
}

const paidSignals = (card: Card): string[] =>
  [
    v.is(v.object({ paid_by: v.literal("buyer") }), card.compensation) && "compensation.paid_by=buyer",
    !!card.paymentMethods?.length &&
      `paymentMethods=${printable(card.paymentMethods.toSorted().join().slice(0, 200))}`,
    card.pricing?.model === "pay-per-use" && "pricing.model=pay-per-use",
    card.x402 === true && "x402=true",
  ].filter((signal) => signal !== false);

/** The URL parser drops the host's case and port 443. */
function withoutQuery(text: unknown): string | undefined {
  const url = typeof text === "string" ? URL.parse(text) : null;
  return url ? url.origin + url.pathname : undefined;
}

const unless = (whyNotApplicable: string | false, result: boolean) =>
  whyNotApplicable ? { result: null, note: `not applicable: ${whyNotApplicable}` } : { result };

/** All but the first assertion, which every walk has. With no endpoint to call, `answer` has the status 0. */
export function conductAssertions(card: Card, declaration: Declaration, answer: Download): Assertion[] {
  const { measured_endpoints: endpoints = [], conduct_record, witness_intake } = declaration;
  const call = endpoints.length > 0 ? 3 : 2;
  const echo = echoIn(answer, declaration);
  const isEchoed =
    endpoints.some((endpoint) => endpoint === echo?.endpoint) &&
    conduct_record !== undefined &&
    witness_intake !== undefined &&
    echo?.conduct_record === conduct_record &&
    echo?.witness_intake === witness_intake;
  const servedBy = echo?.served_by ?? echo?.endpoint;
  const named = answer.headers[extensionHeader(declaration)]?.split(",").map((uri) => uri.trim()) ?? [];
  const signals = paidSignals(card);
  const wantsPayment = answer.status === 402;
  return [
    { name: "conduct_ext_declared", nodes: [1, 2], result: true },
    { name: "compensation_well_formed", nodes: [1, 2], result: declaration.isWellFormed },
    {
      name: "measured_endpoint_answered",
      nodes: [call],
      ...unless(wantsPayment && "the endpoint asked for payment", echo !== undefined),
    },
    {
      name: "payment_required_as_declared",
      nodes: [call],
      note: `signals read: ${signals.join(", ") || "none"}`,
      ...unless(!wantsPayment && "the endpoint did not ask for payment", signals.length > 0),
    },
    { name: "extension_echoed", nodes: [call], result: named.includes(CONDUCT_URI) },
    { name: "metadata_echoed", nodes: [1, call], ...unless(!echo && "no A2A result came", isEchoed) },
    {
      name: "endpoint_bound",
      nodes: [call],
      ...unless(
        servedBy === undefined && "the answer names no URL",
        withoutQuery(servedBy) === withoutQuery(endpoints[0]),
      ),
    },
  ];
}
