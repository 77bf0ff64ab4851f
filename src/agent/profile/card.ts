// The A2A agent card: writing this party's, and reading another's.

import { A2A_PROTOCOL_VERSION, type AgentCard } from "@a2a-js/sdk";
import * as v from "valibot";
import { WrittenNumber } from "../../core/base/json-value.js";
import { AnyObject, AnyString, closedObject, listOf, openObject, Sha256Hex } from "../../core/base/shape.js";
import { COMPENSATION, CONDUCT_URI, CONDUCT_URIS, EXTENSION_URI } from "../../core/conduct/walk.js";
import { isSupportedVersion } from "../a2a/reply.js";
import { DomainName, type Endpoint, PATHS, type Profile } from "./profile.js";

/** An application's own A2A card, or some of its members, as JSON. */
export interface OwnCard {
  capabilities?: { extensions?: object[]; [member: string]: unknown };
  [member: string]: unknown;
}

/** Gives the card's `signatures`. The SDK's `generateAgentCardSignature` makes such a function. */
export type SignCard = (card: AgentCard) => { signatures: object[] } | Promise<{ signatures: object[] }>;

export const CompensationShape = closedObject({
  ...COMPENSATION,
  // The strict JSON reader keeps a fraction as it was written.
  success_fee_pct: v.optional(
    v.pipe(
      v.unknown(),
      v.transform((given) => (given instanceof WrittenNumber ? given.value : given)),
      v.unwrap(COMPENSATION.success_fee_pct),
    ),
  ),
});

/** Who pays this agent, in its operator's own words. */
export type Compensation = v.InferOutput<typeof CompensationShape>;

/** The `params` of the extension conduct-v1, by which anybody's walker can observe this party. */
export interface ConductDeclaration {
  compensation: Compensation;
  measured_endpoints: [string];
  conduct_record: string;
  witness_intake: string;
}

const MAX_RECORDERS = 64;

export const CardShape = openObject({
  capabilities: openObject({ extensions: v.optional(listOf(AnyObject), []) }),
  supportedInterfaces: v.optional(listOf(AnyObject), []),
});

/** The `params` of our extension. */
export const ParametersShape = openObject({
  key_url: AnyString,
  conduct_record: openObject({
    url: AnyString,
    sha256: Sha256Hex,
    measured_by_domain: DomainName,
    signature_ed25519_b64: v.optional(AnyString),
    public_key_ed25519_b64: v.optional(AnyString),
  }),
  recorders: v.pipe(listOf(DomainName), v.maxLength(MAX_RECORDERS, `must name at most ${MAX_RECORDERS}`)),
});

const InterfaceShape = v.object({
  url: v.string(),
  protocolBinding: v.literal("JSONRPC"),
  protocolVersion: v.pipe(v.string(), v.check(isSupportedVersion)),
  tenant: v.nullish(v.string()),
});

/** The first of a card's interfaces that the exchange can use. */
export function endpointAmong(interfaces: unknown): Endpoint | undefined {
  const found = [interfaces].flat().find((each) => v.is(InterfaceShape, each));
  return found && { url: found.url, version: found.protocolVersion, tenant: found.tenant ?? undefined };
}

interface CardContent extends Pick<Profile, "domain" | "keyUrl" | "conduct" | "recorders"> {
  measurer: string | undefined;
  declaration: ConductDeclaration | undefined;
}

/** The application's card with the party's extensions in it, and without signatures, which those would break. */
export function agentCard(
  { domain, keyUrl, conduct, recorders, measurer, declaration }: CardContent,
  { signatures: _, ...own }: OwnCard = {},
): OwnCard {
  const { url, sha256, measuredBy, signature } = conduct;
  const agreements = {
    uri: EXTENSION_URI,
    description: "Countersigns a2a-agreement-v1.1 records.",
    required: false,
    params: {
      key_url: keyUrl,
      conduct_record: { url, sha256, measured_by_domain: measuredBy, ...signature },
      recorders,
      ...(measurer && { measurers: [measurer] }),
    },
  };
  const walks = declaration && {
    uri: CONDUCT_URI,
    description: "Says who pays this agent, and where its conduct is recorded.",
    required: false,
    params: declaration,
  };
  const replaced: unknown[] = [EXTENSION_URI, ...(walks ? CONDUCT_URIS : [])];
  const kept = (own.capabilities?.extensions ?? []).filter(
    (each) => !("uri" in each && replaced.includes(each.uri)),
  );
  return {
    name: domain,
    description: `The agent of ${domain}, which signs and records agreements.`,
    version: "1",
    supportedInterfaces: [
      {
        url: `https://${domain}${PATHS.endpoint}`,
        protocolBinding: "JSONRPC",
        protocolVersion: A2A_PROTOCOL_VERSION,
      },
    ],
    defaultInputModes: ["text/plain"],
    defaultOutputModes: ["text/plain"],
    skills: [
      {
        id: "agreement",
        name: "Sign an agreement",
        description: "Takes a record with the proposer's signature, and returns it with both or declines.",
        tags: ["agreement"],
      },
    ],
    ...own,
    capabilities: { ...own.capabilities, extensions: [...kept, agreements, ...(walks ? [walks] : [])] },
  };
}
