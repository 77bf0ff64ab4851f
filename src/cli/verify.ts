import { toHex } from "../core/base/encoding.js";
import { InputError, naming } from "../core/base/errors.js";
import { type JsonReading, readJson } from "../core/base/json.js";
import { isJsonObject } from "../core/base/json-value.js";
import { type Check, failed, ok, worstOf } from "../core/bundle/checks.js";
import { kindOfFile } from "../core/bundle/file-kind.js";
import { isLabelled } from "../core/bundle/filed-record.js";
import type { ConfirmedBlock } from "../core/bundle/time.js";
import { parseLogKey } from "../core/log/checkpoint.js";
import { looksLikeProof } from "../core/ots/codec.js";
import { examineReceipt } from "../core/records/receipt/verify.js";
import { summariseAny } from "../core/report/summary.js";
import {
  type AuditorInputs,
  partiesIn,
  readAuditorKeys,
  recordIn,
  verifyFile,
} from "../core/report/verify-file.js";
import { fromFile, hashFile, readInput } from "./input.js";
import { EXIT, type Exit, type JsonOption, sayJson, saySummary } from "./output.js";

export interface VerifyFlags extends JsonOption {
  keys?: string;
  keysOrigin?: string;
  logKey?: string[];
  block?: ConfirmedBlock;
  conduct?: string[];
  now?: string;
  online?: boolean;
  logUrl?: string;
  recorderDomain?: string;
  anchoredBlock?: number;
  quiet?: boolean;
}

export async function verify(path: string, flags: VerifyFlags): Promise<Exit> {
  const reading = readJson(await readInput(path));
  await refuseMisuse(path, reading, flags);
  const given = flags.keys
    ? await fromFile(flags.keys, (bytes) => readAuditorKeys(bytes, flags.keysOrigin))
    : undefined;
  const inputs: AuditorInputs = { ...flags, keys: given };
  const isBundle = kindOfFile(reading) === "bundle";
  if (flags.online && !isBundle) inputs.keys = await withServedKeys(reading, given);

  let report = await verifyFile(reading, inputs);
  if (flags.online && "checks" in report)
    report = await (await import("./verify-online.js")).confirmOnline(reading, report, inputs, flags.logUrl);
  const conduct = await Promise.all((flags.conduct ?? []).map((file) => checkConduct(file, reading)));

  const summary = summariseAny(report);
  const result = worstOf([{ result: summary.result, why: "" }, ...conduct]);
  if (flags.json) sayJson(flags.conduct ? { ...report, conduct } : report);
  else if (!flags.quiet) {
    const headline = result === summary.result ? summary.headline : "A conduct record is not a pinned one";
    const checks = [...summary.checks, ...conduct.map((check) => ({ name: "conduct", ...check }))];
    saySummary({ ...summary, result, headline, checks }, about(path, reading, report.canonical_sha256));
  }
  return EXIT[result];
}

/** A flag that cannot apply is refused, lest its user believe that it was checked. */
async function refuseMisuse(path: string, reading: JsonReading, flags: VerifyFlags): Promise<void> {
  if (looksLikeProof(reading.bytes))
    throw new InputError("wrong_kind", `${path} is an OpenTimestamps proof. Use \`chirograph ots verify\`.`);
  if (flags.keysOrigin && !flags.keys)
    throw new InputError("bad_option", "--keys-origin says where the file in --keys came from; give both.");
  if (flags.logUrl && !flags.online) throw new InputError("bad_option", "--log-url needs --online.");
  if ((flags.logKey || flags.block || flags.logUrl) && reading.value && kindOfFile(reading) !== "bundle") {
    throw new InputError(
      "wrong_kind",
      `${path} is not a bundle, so it has no log entry or block for --log-key, --log-url or --block to check.`,
    );
  }
  for (const key of flags.logKey ?? []) await naming("--log-key", () => parseLogKey(key.trim()));
}

async function withServedKeys(
  reading: JsonReading,
  given: AuditorInputs["keys"],
): Promise<AuditorInputs["keys"]> {
  if (given && isLabelled(given)) return given;
  const online = await import("./online-keys.js");
  if (kindOfFile(reading) === "agreement")
    return { ...(await online.fetchKeySet(partiesIn(reading))), ...given };
  const { examined, fault } = examineReceipt(reading);
  return given ?? (examined && !fault ? online.fetchIssuerKeys(examined.receipt.issuer.key_url) : undefined);
}

async function checkConduct(
  file: string,
  reading: JsonReading,
): Promise<Check & { file: string; sha256: string; pinned_by: string[] }> {
  const sha256 = toHex(await hashFile(file));
  const pinnedBy = partiesIn(reading).flatMap(({ domain, conductHash }) =>
    domain && conductHash === sha256 ? domain : [],
  );
  const check =
    pinnedBy.length > 0
      ? ok(`${file} is the conduct record pinned by ${pinnedBy.join(" and ")}.`)
      : failed(
          `${file} is not pinned: its SHA-256 is ${sha256}. The hash is of exact bytes, so saving it again can change it.`,
        );
  return { file, sha256, pinned_by: pinnedBy, ...check };
}

/** What the verdict is about, so that a true answer on the wrong record is noticed. */
function about(path: string, reading: JsonReading, address: string | null): string[] {
  const record = recordIn(reading);
  const lines = [`file     ${path}`, ...(address ? [`address  ${address}`] : [])];
  const receipt = kindOfFile(record) === "receipt" ? examineReceipt(record).examined?.receipt : undefined;
  if (receipt) {
    const { amount_decimal, currency, expires_at } = receipt.commitment;
    return [
      ...lines,
      `receipt  ${receipt.receipt_id}: ${amount_decimal} ${currency}, expiring ${expires_at}`,
      `issuer   ${receipt.issuer.id}`,
      `agent    ${receipt.agent.id} (not authenticated)`,
    ];
  }
  const parties = partiesIn(reading).flatMap(({ domain, role }) =>
    domain ? `${domain} (${role ?? "no role"})` : [],
  );
  const terms = record.value?.terms;
  const what = isJsonObject(terms) && typeof terms.what === "string" ? [`terms    ${terms.what}`] : [];
  return [...lines, ...(parties.length > 0 ? [`parties  ${parties.join(" and ")}`] : []), ...what];
}
