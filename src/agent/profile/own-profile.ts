// A party's own documents. They depend on nothing but its options, so every process serves the same bytes.
import { A2A_PROTOCOL_VERSION } from "@a2a-js/sdk";
import { toUtf8 } from "../../core/base/encoding.js";
import { sha256Hex } from "../../core/base/platform.js";
import { hostOf } from "../../core/records/agreement/definitions.js";
import { keyDocument } from "../../core/records/agreement/key-set.js";
import { EXTENSION_URI, PATHS, type PinnedFile, type Profile } from "./profile.js";

/** An application's own A2A card, or some of its members. */
export interface OwnCard {
  capabilities?: { extensions?: object[]; [member: string]: unknown };
  [member: string]: unknown;
}

export interface Identity {
  domain: string;
  publicKey: string;
  recorder: string;
  conduct?: { record: Uint8Array; url: string };
  card?: OwnCard;
}

const jsonBytes = (value: object) => toUtf8(`${JSON.stringify(value, null, 2)}\n`);
const pinned = (url: string, bytes: Uint8Array): PinnedFile => ({ url, bytes, sha256: sha256Hex(bytes) });

export function ownProfile({ domain, publicKey, recorder, conduct: given, card }: Identity): Profile {
  const origin = `https://${domain}`;
  const file = given ? pinned(given.url, given.record) : pinned(origin + PATHS.conduct, noHistory(domain));
  const conduct = { ...file, measuredBy: hostOf(file.url) };
  const declared = { domain, keyUrl: origin + PATHS.key, conduct, recorders: [recorder] };
  return { ...declared, publicKey, card: pinned(origin + PATHS.card, agentCard(declared, card)) };
}

/** By path, what the party serves to anyone. */
export const documentsOf = ({ publicKey, card, conduct }: Profile): Record<string, Uint8Array> => ({
  [PATHS.key]: jsonBytes(keyDocument(publicKey)),
  [PATHS.card]: card.bytes,
  [PATHS.conduct]: conduct.bytes,
});

const noHistory = (domain: string) =>
  jsonBytes({
    schema: "chirograph-no-history-v1",
    subject_domain: domain,
    statement:
      "This party has no history: nobody else has measured its conduct. It wrote this record itself.",
  });

function agentCard(
  { domain, keyUrl, conduct, recorders }: Omit<Profile, "card" | "publicKey">,
  own: OwnCard = {},
): Uint8Array {
  const extension = {
    uri: EXTENSION_URI,
    description: "Countersigns a2a-agreement-v1.1 records.",
    required: false,
    params: {
      key_url: keyUrl,
      conduct_record: { url: conduct.url, sha256: conduct.sha256, measured_by_domain: conduct.measuredBy },
      recorders,
    },
  };
  return jsonBytes({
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
    capabilities: { ...own.capabilities, extensions: [...(own.capabilities?.extensions ?? []), extension] },
  });
}
