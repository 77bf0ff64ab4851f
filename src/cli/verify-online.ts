// What `verify --online` asks the network. Each question is put once, however many files raise it.

import { ChirographClient, ServiceError } from "../client/client.js";
import { RemoteLog, UnknownSigner } from "../client/remote-log.js";
import { type Check, failed, ok, unchecked } from "../core/base/checks.js";
import { counted, messageOf } from "../core/base/display.js";
import { type LogKey, parseCheckpoint, parseLogKey } from "../core/log/checkpoint.js";
import { LogFault } from "../core/log/tiles.js";
import { askingOnce, headerSource } from "../net/bitcoin.js";
import { readNetworkSettings } from "../net/settings.js";
import type { Online } from "../verify/online.js";
import { fetchServedKeys } from "./online-keys.js";

function once<Question, Answer>(
  ask: (question: Question) => Promise<Answer>,
): (question: Question) => Promise<Answer> {
  const answers = new Map<string, Promise<Answer>>();
  return (question) => {
    const name = JSON.stringify(question);
    const answer = answers.get(name) ?? ask(question);
    answers.set(name, answer);
    return answer;
  };
}

export function onlineFor(logUrl: string | undefined, trusted: LogKey[]): Online {
  const headerAt = askingOnce(headerSource(readNetworkSettings(process.env).bitcoin));
  const keysOfOne = once(fetchServedKeys);
  const remote = logUrl === undefined ? undefined : new RemoteLog(logUrl);
  const liveLog =
    remote &&
    once((log: { checkpoint: string; key: string }) =>
      compareWithLiveLog(remote, log.checkpoint, [parseLogKey(log.key), ...trusted]),
    );
  return {
    async keysOf({ kind, publishers }) {
      const files = await Promise.all(
        publishers.map((publisher) => keysOfOne({ kind, publishers: [publisher] })),
      );
      return { kind, keys: new Map(files.flatMap(({ keys }) => [...keys])) };
    },
    hashAt: (height) =>
      headerAt(height).then(
        ({ hash }) => ({ hash }),
        (error) => ({
          why: `${messageOf(error)}. Set BITCOIN_ESPLORA_URL or BITCOIN_RPC_URL, and BITCOIN_NETWORK.`,
        }),
      ),
    liveLog: async ({ checkpoint, key }) => liveLog?.({ checkpoint, key }),
    versionsOf: async (address) => (logUrl === undefined ? undefined : versionsAt(logUrl, address)),
  };
}

async function compareWithLiveLog(remote: RemoteLog, checkpoint: string, keys: LogKey[]): Promise<Check> {
  try {
    const earlier = parseCheckpoint(checkpoint);
    const head = await remote.checkpointExtending(
      earlier,
      keys.filter(({ origin }) => origin === earlier.origin),
    );
    return ok(`The live log, of ${counted(head.size, "entry", "entries")}, extends that checkpoint.`);
  } catch (error) {
    if (error instanceof LogFault)
      return failed(`The live log does not extend the bundle's checkpoint. ${error.message}`);
    if (error instanceof UnknownSigner)
      return unchecked(
        "But the live log is signed by a key that you did not give. If the operator confirms that the key was replaced, give the new one with --log-key too.",
      );
    return unchecked(
      `But the live log could not be read (${messageOf(error)}). Try again, or leave out --log-url.`,
    );
  }
}

async function versionsAt(logUrl: string, address: string): ReturnType<Online["versionsOf"]> {
  try {
    const service = new ChirographClient(logUrl.replace(/(?<!\/)\/log\/?$/, ""), { patienceSeconds: 10 });
    const { superseded_by, conflicts_with } = await service.status(address);
    return superseded_by && conflicts_with && { superseded_by, conflicts_with };
  } catch (error) {
    // A log's static export has no status documents, so there is no service to ask.
    return error instanceof ServiceError && [403, 404].includes(error.status)
      ? undefined
      : { why: messageOf(error) };
  }
}
