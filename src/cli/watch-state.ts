// What `watch` remembers about a domain between runs: a line for each record, with its address and one word.
import { join } from "node:path";
import { readIfPresent, replaceFile } from "../disk/durable.js";

export interface WatchState {
  /** The newest record that was listed. */
  newest: string | undefined;
  /** The records that are not yet verified in full, each with the stage that was last reported. */
  open: Map<string, string>;
}

const pathOf = (folder: string, domain: string) => join(folder, `${domain}.watch-state`);

export async function readWatchState(folder: string, domain: string): Promise<WatchState> {
  const text = (await readIfPresent(pathOf(folder, domain)))?.toString() ?? "";
  const open = [...text.matchAll(/^([0-9a-f]{64}) (\w+)/gm)].map(
    ([, address = "", stage = ""]) => [address, stage] as const,
  );
  return { newest: /^newest ([0-9a-f]{64})/m.exec(text)?.[1], open: new Map(open) };
}

export function saveWatchState(folder: string, domain: string, { newest, open }: WatchState): Promise<void> {
  const lines = [...(newest ? [["newest", newest]] : []), ...open].map((words) => `${words.join(" ")}\n`);
  return replaceFile(pathOf(folder, domain), lines.join(""));
}
