// Reads whatever A2A allows an agent to answer as a Reply.
import { type Message, type Part, Role, type Task, TaskState } from "@a2a-js/sdk";
import { readJson } from "../../core/base/json.js";
import { canonicalJson } from "../../core/records/agreement/canonical.js";
import type { Offer, Reply } from "./reply.js";

/** Fetches what a `url` part names. Gives nothing for a URL outside the counterparty's domain. */
export type FetchPart = (url: string) => Promise<Uint8Array | undefined>;

type Content = string | Uint8Array;

const MAX_LINKS = 4;

export async function readAnswer(answer: Message | Task, offer: Offer, fetchPart: FetchPart): Promise<Reply> {
  const isTask = "id" in answer;
  const state = isTask ? answer.status?.state : TaskState.TASK_STATE_COMPLETED;
  const groups = isTask ? outputOf(answer) : [answer.parts];
  const parts = groups.flat();
  const links = state === TaskState.TASK_STATE_COMPLETED ? parts.flatMap(linkIn).slice(0, MAX_LINKS) : [];
  const contents = [
    ...parts.flatMap(contentOf),
    // An artifact that was streamed holds its text in pieces.
    ...groups.filter((group) => group.length > 1).map((group) => group.flatMap(textOf).join("")),
    ...(await Promise.all(links.map(fetchPart))).flatMap((bytes) => bytes ?? []),
  ];
  const records = contents
    .flatMap((content) => recordIn(content) ?? [])
    .filter(({ text }) => text !== offer.record);
  const signed = records.find(({ signatures }) => signatures > 1);
  if (signed) return { outcome: "signed", record: signed.text };

  const reason = (groups[0] ?? [])
    .flatMap(textOf)
    .filter((text) => !recordIn(text))
    .join("\n");
  switch (state) {
    case TaskState.TASK_STATE_SUBMITTED:
    case TaskState.TASK_STATE_WORKING:
      return { outcome: "deferred", reason };
    case TaskState.TASK_STATE_REJECTED: {
      const [counter] = records;
      if (!counter) return { outcome: "declined", reason };
      const disclosure = parts.flatMap(bytesOf).find((bytes) => !recordIn(bytes));
      return { outcome: "declined", reason, counter: counter.text, ...(disclosure && { disclosure }) };
    }
    case TaskState.TASK_STATE_COMPLETED:
      return { outcome: "undecided", reason: reason || "The answer holds no record with both signatures." };
    default:
      return { outcome: "undecided", reason: reason || `The task is in the state ${TaskState[state ?? 0]}.` };
  }
}

/** The parts of the status message, then those of each artifact, then those of the agent's last message. */
const outputOf = ({ status, artifacts, history }: Task): Part[][] => [
  status?.message?.parts ?? [],
  ...artifacts.map(({ parts }) => parts),
  history.findLast(({ role }) => role === Role.ROLE_AGENT)?.parts ?? [],
];

const textOf = ({ content }: Part): string[] => (content?.$case === "text" ? [content.value] : []);
const bytesOf = ({ content }: Part): Uint8Array[] => (content?.$case === "raw" ? [content.value] : []);
const linkIn = ({ content }: Part): string[] => (content?.$case === "url" ? [content.value] : []);
const contentOf = (part: Part): Content[] =>
  part.content?.$case === "data" ? [JSON.stringify(part.content.value)] : [...textOf(part), ...bytesOf(part)];

/** A framework may indent a record or reorder its members. The signatures show whether anything else changed. */
function recordIn(content: Content): { text: string; signatures: number } | undefined {
  const { value } = readJson(content);
  if (!value || !Array.isArray(value.signatures)) return undefined;
  return { text: canonicalJson(value), signatures: value.signatures.length };
}
