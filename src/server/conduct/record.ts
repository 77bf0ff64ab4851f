// Writes what a walk saw as a jidec-path-v1 record.
import { printable } from "../../core/base/display.js";
import { wholeSeconds } from "../../core/base/instant.js";
import type { JsonObject } from "../../core/base/json-value.js";
import { sha256Hex } from "../../core/base/platform.js";
import {
  type AgreementKey,
  ASSERTIONS,
  CONDUCT_URI,
  CONDUCT_WALK,
  PARTY_WALK,
  verdictOf,
  WALK_SCHEMA,
} from "../../core/conduct/walk.js";
import { canonicalJson } from "../../core/records/agreement/canonical.js";
import { VERIFIER_VERSION } from "../../core/records/format.js";
import type { Download } from "../../net/request.js";
import { type Assertion, type Card, conductAssertions, type Declaration } from "./conduct-v1.js";

/** One request and its answer. A request that failed has the status 0 and no bytes. */
export interface Fetch extends Download {
  url: string;
  sent: { method: string; headers: Record<string, string>; body?: string };
  milliseconds: number;
  /** Why there was no answer, for the caller. It stays out of the record. */
  cause?: string;
}

export interface Observations {
  domain: string;
  startedAt: Date;
  cardFetches: [Fetch, Fetch];
  card: Card;
  declaration: Declaration | undefined;
  /** Undefined if the card declares no endpoint to measure. */
  call: Fetch | undefined;
  /** Undefined if the card names no key URL on its own domain. */
  keyFetch: Fetch | undefined;
  key: AgreementKey | undefined;
}

export const NO_ANSWER: Download = { status: 0, headers: {}, body: new Uint8Array() };

export function assertionsOf(seen: Observations): Assertion[] {
  const { cardFetches, card, declaration, call, keyFetch, key } = seen;
  const [first, second] = cardFetches;
  const isStable =
    first.status === 200 && second.status === 200 && sha256Hex(first.body) === sha256Hex(second.body);
  const keyNode = 2 + (declaration ? 1 : 0) + (call ? 1 : 0);
  return [
    { name: "card_bytes_stable", nodes: [0, 1], result: isStable },
    ...(declaration ? conductAssertions(card, declaration, call ?? NO_ANSWER) : []),
    { name: "agreement_key_served", nodes: [keyFetch ? keyNode : 1], result: key !== undefined },
  ];
}

/** Returns the canonical text. */
export function writeWalk(
  seen: Observations,
  assertions: Assertion[],
  measurer: { domain: string; keyUrl: string },
): string {
  const { domain, cardFetches, card, declaration, call, keyFetch, key } = seen;
  const base = `https://${domain}`;
  const steps: JsonObject[] = [
    ...cardFetches.map(fetchNode),
    ...(declaration ? [declarationNode(declaration)] : []),
    ...[call, keyFetch].flatMap((each) => (each ? [fetchNode(each)] : [])),
  ];
  const nodes = steps.map((node, n) => ({ ...node, n }));
  const isCardSigned = (card.signatures?.length ?? 0) > 0;
  return canonicalJson({
    schema: WALK_SCHEMA,
    mode: "full",
    purpose: declaration ? `${CONDUCT_WALK}: ${call?.url ?? base}` : `${PARTY_WALK}: ${base}`,
    walked_at: wholeSeconds(seen.startedAt),
    base,
    witness: {
      name: measurer.domain,
      vantage: `the service at ${measurer.domain}`,
      key_url: measurer.keyUrl,
    },
    walker: { tool: "chirograph", version: VERIFIER_VERSION },
    nodes,
    assertions: assertions.map(({ name, result, nodes: evidence, note }) => ({
      claim: `${name}: ${ASSERTIONS[name]}`,
      op: "eq",
      result,
      note,
      evidence_nodes: evidence,
      observed_sha256: sha256Hex(canonicalJson(nodes.filter(({ n }) => evidence.includes(n)))),
    })),
    verdict: verdictOf(assertions),
    agreement_key: key,
    conduct_ext: declaration && {
      uri: CONDUCT_URI,
      declared_uri: declaration.uri,
      mode: "a2a",
      wire: declaration.wire,
      target: call?.url ?? null,
      conduct_record: declaration.conduct_record ?? null,
      witness_intake: declaration.witness_intake ?? null,
    },
    prev_path_refs: [],
    replay: {
      how: "repeat each fetch node's request, and work out the assertions again",
      match_means: "the agent answers as it did when it was walked",
      mismatch_means: "the agent has changed since, as its card does when it presents this walk",
    },
    establishes: [
      "that this walker made the requests in nodes, and received the statuses and hashes given there",
      ...(key ? [`that ${key.url} served the key in agreement_key`] : []),
    ],
    // The format requires each of these statements.
    does_not_establish: [
      "correctness or quality of any response",
      "truth of the compensation declaration",
      "that the agent behaves the same at other instants or from other vantages",
      `that the walked operator published this card: ${isCardSigned ? "its signature was not checked" : "it is not signed"}, so its bytes rest on this walk alone`,
      ...(call?.status === 402
        ? ["that the amount charged matches the price the card declares: the walk did not pay"]
        : []),
    ],
  });
}

function fetchNode({ url, sent, status, headers, body, milliseconds }: Fetch): JsonObject {
  const echoed = (name: string) => (headers[name] ? printable(headers[name].slice(0, 512)) : null);
  return {
    kind: "fetch",
    duration_ms: milliseconds,
    request: {
      method: sent.method,
      url,
      headers_sha256: sha256Hex(canonicalJson(sent.headers)),
      body_sha256: sent.body === undefined ? null : sha256Hex(sent.body),
    },
    response: {
      status,
      headers_sha256: sha256Hex(canonicalJson(headers)),
      body_sha256: sha256Hex(body),
      a2a_extensions: echoed("a2a-extensions"),
      x_a2a_extensions: echoed("x-a2a-extensions"),
    },
  };
}

function declarationNode({ isWellFormed }: Declaration): JsonObject {
  const output = `declared; ${isWellFormed ? "well formed" : "malformed"}`;
  return {
    kind: "compute",
    label: "find conduct-v1 in the card, and check its params",
    inputs: [{ from_node: 1 }],
    output_preview: output,
    output_sha256: sha256Hex(output),
  };
}
