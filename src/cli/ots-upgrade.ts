import { InputError, naming } from "../core/base/errors.js";
import { sha256Hex } from "../core/base/platform.js";
import { type Block, blockOf, describeBlock } from "../core/ots/block-header.js";
import { decodeProof, encodeProof } from "../core/ots/codec.js";
import { type BitcoinClaim, nodeAt } from "../core/ots/timestamp.js";
import { type JudgedClaims, judgeClaims } from "../core/ots/verify.js";
import { createFile, replaceFile } from "../disk/durable.js";
import { askingOnce, headerSource } from "../net/bitcoin.js";
import { readNetworkSettings } from "../net/settings.js";
import { type CalendarAnswer, proofUpgrader } from "../net/upgrade-proof.js";
import { eachFile, type FileOutcome, onlyFileIn, requireFiles } from "./each-file.js";
import { asVerdict } from "./errors.js";
import { readInput } from "./input.js";
import { EXIT, type Exit, type JsonOption, report } from "./output.js";
import { readUpgradable } from "./upgradable.js";

export async function upgrade(paths: string[], flags: JsonOption): Promise<Exit> {
  if (paths.includes("-"))
    throw new InputError("bad_option", "`ots upgrade` replaces its file, so it cannot read standard input.");
  const upgradeFile = fileUpgrader();
  const path = await onlyFileIn(paths);
  if (path === undefined)
    return eachFile(await requireFiles(paths, /\.(ots|bundle\.json)$/i), flags, upgradeFile);
  const { result, why, document } = await upgradeFile(path);
  const answers = document.calendars.map(({ uri, result, why }) => `${result.padEnd(9)}  ${uri}: ${why}`);
  report(flags, document, ...answers, `${path} ${document.changed ? "was upgraded" : "is unchanged"}.`, why);
  return EXIT[result];
}

function fileUpgrader() {
  const { bitcoin, calendars } = readNetworkSettings(process.env);
  const headerAt = askingOnce(headerSource(bitcoin));
  const upgradeProof = proofUpgrader(calendars, headerAt);

  return async (path: string) => {
    const bytes = await readInput(path);
    const file = await asVerdict(() => naming(path, () => readUpgradable(bytes)));
    if (!file)
      throw new InputError(
        "not_ready",
        `${path}: The bundle was fetched before it was stamped, so it names no calendar. Fetch it again.`,
      );
    // Another chain has other blocks at the same heights, and would make true claims look false.
    if (file.network && file.network !== bitcoin.network)
      throw new InputError(
        "bad_setting",
        `${path}: It is anchored on ${file.network}, but BITCOIN_NETWORK is ${bitcoin.network}.`,
      );

    const { timestamp, withdrawn, answers } = await upgradeProof(file.proof.timestamp);
    const batch = timestamp && nodeAt(timestamp, file.batch);
    const claims = await judgeClaims(batch ?? file.proof.timestamp, headerAt);
    const encoded = timestamp && batch && encodeProof({ ...file.proof, timestamp });
    // Read back, so that a proof past the format's limits never replaces a sound one.
    if (encoded) await naming("The upgraded proof", () => decodeProof(encoded));
    const content = encoded && file.rewrite(encoded, claims, bitcoin.network);
    const backup = content && withdrawn[0] ? await keepCopy(path, bytes) : undefined;
    if (content) await replaceFile(path, content);

    const lowest = batch && claims.confirmed[0];
    const block = lowest ? blockOf(bitcoin.network, lowest.claim.height, lowest.header) : null;
    return {
      result: block ? "ok" : withdrawn[0] ? "failed" : "unchecked",
      why: describeOutcome(block, claims, withdrawn, backup),
      document: {
        changed: content !== undefined,
        block,
        withdrawn: backup ? withdrawn.map(({ height }) => height) : [],
        calendars: answers.map((answer) => ({
          uri: answer.uri,
          result: answer.result,
          why: describeAnswer(answer),
        })),
      },
    } satisfies FileOutcome;
  };
}

/** If it is the Bitcoin source that is wrong, the claim that was taken out must not be lost. */
async function keepCopy(path: string, bytes: Uint8Array): Promise<string> {
  const copy = `${path}.${sha256Hex(bytes).slice(0, 8)}.bak`;
  await createFile(copy, bytes);
  return copy;
}

function describeOutcome(
  block: Block | null,
  { unchecked: [open] }: JudgedClaims,
  [wrong]: BitcoinClaim[],
  backup: string | undefined,
): string {
  const withdrawal = backup ? ` It was taken out, and the file as it was is kept as ${backup}.` : "";
  const falseClaim = wrong
    ? `Its claim to be in block ${wrong.height} is false; that block may have been replaced.${withdrawal} `
    : "";
  if (block) return `${falseClaim}It reaches ${describeBlock(block)}.`;
  if (open) return `${falseClaim}Block ${open.claim.height} could not be checked: ${open.why}.`;
  if (wrong)
    return `${falseClaim}No calendar has another block for it. Try again later, or fetch it again from the service.`;
  return "There is no block yet; try again later.";
}

function describeAnswer(answer: CalendarAnswer): string {
  if ("why" in answer) return answer.why;
  if (answer.result === "anchored") return `reaches block ${answer.height}`;
  return {
    skipped: "not a known calendar; add it to OTS_CALENDARS to follow it",
    wrong: "its attestation does not match the block's header, and was dropped",
    pending: "not in a block yet",
    lost: "it does not know this commitment; if that lasts an hour, it has lost it, so fetch the file again from the service",
  }[answer.result];
}
