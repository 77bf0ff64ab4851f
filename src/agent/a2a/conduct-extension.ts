// The A2A extension conduct-v1, by which anybody's walker can observe this party.
import { isIP } from "node:net";
import * as v from "valibot";
import { WrittenNumber } from "../../core/base/json-value.js";
import { closedObject } from "../../core/base/shape.js";
import { COMPENSATION, CONDUCT_URI } from "../../core/conduct/walk.js";
import { domainOf } from "../../core/records/agreement/definitions.js";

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

/** The extension's `params` in the agent card. */
export interface ConductDeclaration {
  compensation: Compensation;
  measured_endpoints: [string];
  conduct_record: string;
  witness_intake: string;
}

/** What the metadata of an answer must hold, when its request named the extension. */
export function conductMetadata(declaration: ConductDeclaration, request: Request): Record<string, string> {
  const { host, hostname, pathname } = new URL(request.url);
  // A TLS proxy may have replaced the public host with its own name for this process.
  const isPublic = domainOf(hostname) && !isIP(hostname);
  return {
    [`${CONDUCT_URI}/endpoint`]: declaration.measured_endpoints[0],
    [`${CONDUCT_URI}/conduct_record`]: declaration.conduct_record,
    [`${CONDUCT_URI}/witness_intake`]: declaration.witness_intake,
    ...(isPublic && { [`${CONDUCT_URI}/served_by`]: `https://${host}${pathname}` }),
  };
}

const ONLY_A2A_1_0 = "This agent signs agreements, over A2A 1.0. See its agent card.";

/**
 * A walker may greet an endpoint in A2A 0.3 or in MCP, and counts an error as no answer.
 * These results tell it truly that there is nothing to call in those protocols.
 */
export function resultForWalker(method: string, metadata: Record<string, string>): object | undefined {
  if (method === "message/send") {
    const parts = [{ kind: "text", text: ONLY_A2A_1_0 }];
    return {
      kind: "message",
      messageId: crypto.randomUUID(),
      role: "agent",
      parts,
      extensions: [CONDUCT_URI],
      metadata,
    };
  }
  if (method !== "initialize") return undefined;
  const serverInfo = { name: "chirograph-party", version: "1" };
  return { protocolVersion: "2025-11-25", capabilities: {}, serverInfo, instructions: ONLY_A2A_1_0 };
}
