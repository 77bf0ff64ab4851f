// Answers the verifier's questions from the network. Each is put once, however many files raise it.
import { appendFileSync, readFileSync, statSync } from "node:fs";
import pLimit from "p-limit";
import { ChirographClient, ServiceError } from "../client/client.js";
import { RemoteLog, UnknownSigner } from "../client/remote-log.js";
import { type Check, failed, ok, unchecked } from "../core/base/checks.js";
import { counted, messageOf } from "../core/base/display.js";
import { requireExtension } from "../core/log/audit.js";
import { type LogKey, mayContinue, parseCheckpoint, parseLogKey } from "../core/log/checkpoint.js";
import { LogFault } from "../core/log/tiles.js";
import type { PublishedKey } from "../core/records/format.js";
import { headerSource } from "../net/bitcoin.js";
import { keyFetcher } from "../net/key-fetcher.js";
import { type Environment, readNetworkSettings } from "../net/settings.js";
import { withoutPasswords } from "../net/urls.js";
import type { Questions } from "../verify/report.js";
import type { Answer, ConfirmedBlock, LookUps, Trust, Versions } from "../verify/trust.js";

export interface OnlineOptions {
  /** A live log that must extend each bundle's checkpoint. Its service is also asked for a receipt's other versions. */
  logUrl?: string;
  /** Hears of each block that is as a file says, and is old enough to keep for later audits. */
  onConfirmed?(block: ConfirmedBlock): void;
  /** Hears that the Bitcoin source has asked for a pause. */
  onRetry?(why: string, seconds: number): void;
  /** The settings of the network and of the Bitcoin source. Those of the process by default. */
  environment?: Environment;
}

const SIMULTANEOUS_CALLS = 4;
/** A newer block may yet be replaced, and its hash would then fail a genuine bundle for good. */
const SETTLED_AFTER_MS = 6 * 60 * 60 * 1000;

export async function lookUp(questions: Questions[], trust: Trust, options: OnlineOptions): Promise<LookUps> {
  const { logUrl, onConfirmed, onRetry, environment = process.env } = options;
  const settings = readNetworkSettings(environment);
  const limit = pLimit(SIMULTANEOUS_CALLS);
  async function answers<Key, Question, Value>(
    asked: [Key, Question][],
    ask: (question: Question) => Promise<Value | undefined>,
  ): Promise<Map<Key, Value>> {
    const found = new Map<Key, Value>();
    await limit.map(new Map(asked), async ([key, question]) => {
      const answer = await ask(question);
      if (answer) found.set(key, answer);
    });
    return found;
  }

  const headerAt = headerSource(settings.bitcoin, undefined, { onRetry });
  const named = questions.flatMap(({ blocks }) => blocks);
  const namedHashes = new Set(named.map(({ hash }) => hash));
  async function hashAt(height: number): Promise<Answer<string>> {
    const header = await headerAt(height).catch(messageOf);
    if (typeof header === "string")
      return { why: `${header}. Set BITCOIN_ESPLORA_URL or BITCOIN_RPC_URL, and BITCOIN_NETWORK.` };
    const isSettled =
      settings.bitcoin.network !== "mainnet" || Date.now() - Date.parse(header.time) > SETTLED_AFTER_MS;
    if (isSettled && namedHashes.has(header.hash)) onConfirmed?.({ height, hash: header.hash });
    return { value: header.hash };
  }
  // A public source answers only so many requests, and the newest blocks are the ones that nobody has confirmed before.
  const heights = named.map(({ height }) => height).sort((a, b) => b - a);

  const log = logUrl === undefined ? undefined : new RemoteLog(logUrl);
  return {
    logUrl,
    keys: await answers(
      questions.flatMap(({ keys }) => keys).map((key) => [key.url, key]),
      keyLookUp(settings),
    ),
    liveLog: await answers(
      questions.flatMap(({ checkpoints }) => checkpoints).map((asked) => [asked.checkpoint, asked]),
      async ({ checkpoint, key }) =>
        log &&
        compareWithLiveLog(log, checkpoint, [parseLogKey(key), ...trust.logKeys.map((each) => each.key)]),
    ),
    versions: await answers(
      questions.flatMap(({ versions }) => versions).map((address) => [address, address]),
      async (address) => (logUrl === undefined ? undefined : versionsAt(logUrl, address)),
    ),
    blocks: await answers(
      heights.map((height) => [height, height]),
      hashAt,
    ),
  };
}

/** An `onConfirmed` that adds each block to a list at once, so that an audit which is cut short keeps them. */
export function blockKeeper(path: string, onFailure: (why: string) => void): OnlineOptions["onConfirmed"] {
  const existing = statSync(path, { throwIfNoEntry: false });
  let isWritable = existing?.isFile() ?? true;
  let lineBreak = existing?.isFile() && /[^\n]$/.test(readFileSync(path, "latin1")) ? "\n" : "";
  return ({ height, hash }) => {
    try {
      if (isWritable) appendFileSync(path, `${lineBreak}${height}:${hash}\n`);
      lineBreak = "";
    } catch (error) {
      isWritable = false;
      onFailure(messageOf(error));
    }
  };
}

/** A record names its own key URLs, so these fetches are guarded as the service's are. */
export function keyLookUp(settings = readNetworkSettings(process.env)) {
  const fetchKeys = keyFetcher(settings);
  return ({ kind, url }: Questions["keys"][number]): Promise<Answer<PublishedKey[]>> =>
    fetchKeys(kind, url).then(
      (value) => ({ value }),
      (error) => ({ why: `Could not fetch the key at ${withoutPasswords(url)}: ${messageOf(error)}.` }),
    );
}

async function compareWithLiveLog(log: RemoteLog, checkpoint: string, keys: LogKey[]): Promise<Check> {
  let hasContinued = false;
  try {
    const earlier = parseCheckpoint(checkpoint);
    const later = keys.filter(({ origin }) => mayContinue(origin, earlier.origin));
    const fitting = [...keys.filter(({ origin }) => origin === earlier.origin), ...later];
    hasContinued = later.length > 0 && (await log.checkpoint(...fitting)).origin !== earlier.origin;
    const head = await log.checkpointSince(earlier, fitting);
    await requireExtension(earlier, head, log.tile);
    return ok(`The live log, of ${counted(head.size, "entry", "entries")}, extends that checkpoint.`);
  } catch (error) {
    // Under a new origin the log contradicts nothing, so its loss is no evidence against the bundle.
    if (error instanceof LogFault && hasContinued)
      return unchecked(
        "But the live log went on under a new origin, and no longer has all the entries of that checkpoint.",
      );
    if (error instanceof LogFault)
      return failed(`The live log does not extend the bundle's checkpoint. ${error.message}`);
    if (error instanceof UnknownSigner)
      return unchecked(
        "But the live log is signed by a key that you did not give. If the operator confirms that the key was replaced, give the new one too.",
      );
    return unchecked(`But the live log could not be read: ${messageOf(error)}.`);
  }
}

async function versionsAt(logUrl: string, address: string): Promise<Answer<Versions> | undefined> {
  try {
    const service = new ChirographClient(logUrl.replace(/(?<!\/)\/log\/?$/, ""), { patienceSeconds: 10 });
    const { superseded_by, conflicts_with } = await service.status(address);
    return superseded_by && conflicts_with && { value: { superseded_by, conflicts_with } };
  } catch (error) {
    // A log's static export has no status documents, so there is no service to ask.
    return error instanceof ServiceError && [403, 404].includes(error.status)
      ? undefined
      : { why: messageOf(error) };
  }
}
