import { type Check, failed, type Hints, ok, worstOf } from "../core/base/checks.js";
import { toHex } from "../core/base/encoding.js";
import { InputError, naming } from "../core/base/errors.js";
import { type JsonReading, readJson } from "../core/base/json.js";
import { isBundle } from "../core/bundle/format.js";
import type { AuditorInputs, ConfirmedBlock } from "../core/bundle/inputs.js";
import { parseLogKey } from "../core/log/checkpoint.js";
import { looksLikeProof } from "../core/ots/codec.js";
import type { RecordFacts } from "../core/records/format.js";
import { type KeyFile, readKeyFile } from "../core/records/key-files.js";
import { formatOfFile, recognisedFormat } from "../core/records/kinds.js";
import { type Verification, verifyFile } from "../core/report/verify-file.js";
import { fromFile, hashFile, readInput } from "./input.js";
import { EXIT, type Exit, type JsonOption, sayJson, saySummary } from "./output.js";

export interface VerifyFlags extends JsonOption {
  keys?: string;
  keysOrigin?: string;
  logKey?: string[];
  block?: ConfirmedBlock[];
  conduct?: string[];
  now?: string;
  online?: boolean;
  logUrl?: string;
  recorderDomain?: string;
  anchoredBlock?: number;
  quiet?: boolean;
}

const FLAG_HINTS: Hints = ({ input, height }) =>
  ({
    logKey: "Give the log key that you had from the operator as --log-key.",
    keys: "Give --log-key to take the operator's word, or every key as --keys (with --keys-origin for an issuer's).",
    block: `Give it as --block ${height}:HASH, or use --online.`,
    upgrade: "Run `chirograph ots upgrade` on it, or fetch it again.",
  })[input];

export async function verify(path: string, flags: VerifyFlags): Promise<Exit> {
  const reading = readJson(await readInput(path));
  refuseMisuse(path, reading, flags);
  const given = flags.keys ? [await keysIn(flags.keys, flags.keysOrigin)] : [];
  const inputs: AuditorInputs = {
    ...flags,
    keys: flags.online && !isBundle(reading) ? await withServedKeys(reading, given) : given,
    logKeys: await naming("--log-key", () => (flags.logKey ?? []).map((key) => parseLogKey(key.trim()))),
    blocks: flags.block ?? [],
  };
  const checkBundle = flags.online
    ? (await import("./verify-online.js")).checkingOnline(flags.logUrl)
    : undefined;
  const verification = await verifyFile(reading, inputs, { hints: FLAG_HINTS, checkBundle });
  const { report, summary, facts, verdict } = verification;
  const conduct = await Promise.all((flags.conduct ?? []).map((file) => checkConduct(file, facts)));

  const result = worstOf([{ result: verdict }, ...conduct]);
  if (flags.json) sayJson(flags.conduct ? { ...report, conduct } : report);
  else if (!flags.quiet) {
    const changed = result === verdict ? {} : { result, headline: "A conduct record is not a pinned one" };
    const checks = [...summary.checks, ...conduct.map((check) => ({ name: "conduct", ...check }))];
    saySummary({ ...summary, ...changed, checks }, about(path, verification));
  }
  return EXIT[result];
}

/** A flag that cannot apply is refused, lest its user believe that it was checked. */
function refuseMisuse(path: string, reading: JsonReading, flags: VerifyFlags): void {
  if (looksLikeProof(reading.bytes))
    throw new InputError("wrong_kind", `${path} is an OpenTimestamps proof. Use \`chirograph ots verify\`.`);
  if (flags.keysOrigin && !flags.keys)
    throw new InputError("bad_option", "--keys-origin says where the file in --keys came from; give both.");
  if (flags.logUrl && !flags.online) throw new InputError("bad_option", "--log-url needs --online.");
  if ((flags.logKey || flags.block || flags.logUrl) && reading.value && recognisedFormat(reading)) {
    throw new InputError(
      "wrong_kind",
      `${path} is not a bundle, so it has no log entry or block for --log-key, --log-url or --block to check.`,
    );
  }
}

const keysIn = (path: string, origin: string | undefined) =>
  fromFile(path, (bytes) => readKeyFile(bytes, origin)).catch((error) => {
    if (error instanceof InputError && error.code === "missing_origin")
      error.message += " Use --keys-origin.";
    throw error;
  });

async function withServedKeys(reading: JsonReading, given: KeyFile[]): Promise<KeyFile[]> {
  const { facts } = formatOfFile(reading).read(reading, {});
  return facts ? [await (await import("./online-keys.js")).fetchServedKeys(facts), ...given] : given;
}

async function checkConduct(
  file: string,
  facts: RecordFacts | undefined,
): Promise<Check & { file: string; sha256: string; pinned_by: string[] }> {
  const sha256 = toHex(await hashFile(file));
  const pinnedBy = (facts?.pins ?? [])
    .filter((pin) => pin.what === "conduct_record" && pin.sha256 === sha256)
    .map(({ by }) => by);
  const check =
    pinnedBy.length > 0
      ? ok(`${file} is the conduct record pinned by ${pinnedBy.join(" and ")}.`)
      : failed(
          `${file} is not pinned: its SHA-256 is ${sha256}. The hash is of exact bytes, so saving it again can change it.`,
        );
  return { file, sha256, pinned_by: pinnedBy, ...check };
}

/** What the verdict is about, so that a true answer on the wrong record is noticed. */
function about(path: string, { report, description }: Verification): string[] {
  const { parties = [], subject, price } = description ?? {};
  const rows = {
    file: path,
    address: description && report.canonical_sha256,
    parties: parties.map(({ name, role }) => `${name} (${role})`).join(" and "),
    terms: subject,
    amount: price && `${price.amount} ${price.currency}`,
  };
  return Object.entries(rows).flatMap(([label, value]) => (value ? `${label.padEnd(7)}  ${value}` : []));
}
