// A deal file: every bundle in it is verified, and together they must be one deal with nothing missing.

import { type Check, failed, ok, unchecked, worstOf } from "../core/base/checks.js";
import { counted } from "../core/base/display.js";
import type { JsonReading } from "../core/base/json.js";
import { isJsonObject } from "../core/base/json-value.js";
import { DEAL_SCHEMA } from "../core/records/bundle.js";
import type { RecordFacts } from "../core/records/format.js";
import { startOfText } from "../core/records/kinds.js";
import { forkedLogs } from "./audit.js";
import { verifyBundleFile } from "./bundle.js";
import { namesOf } from "./inputs.js";
import { checkHeldFiles } from "./record.js";
import {
  CHECK_NAMES,
  type CheckName,
  type FileCheck,
  type Found,
  type Report,
  reportOn,
  type Verification,
} from "./report.js";
import { type DealStep, type FiledStep, timelineOf } from "./timeline.js";
import type { HeldFile, Trust } from "./trust.js";

/** Far more than the intake files for a deal, and few enough that a hostile file is refused quickly. */
const MAX_BUNDLES = 2000;

/** True for a damaged deal file too. */
export const isDealFile = (reading: JsonReading): boolean =>
  reading.value ? reading.value.schema === DEAL_SCHEMA : startOfText(reading).includes(`"${DEAL_SCHEMA}"`);

export async function verifyDeal(reading: JsonReading, trust: Trust): Promise<Verification> {
  const listed = reading.value?.bundles;
  if (!reading.value || !Array.isArray(listed) || listed.length === 0 || listed.length > MAX_BUNDLES) {
    const why = reading.fault?.why ?? `/bundles must be an array of 1 to ${MAX_BUNDLES} bundles.`;
    return { report: reportOn({ evidence: "deal", checks: { deal: failed(why) } }), used: [] };
  }

  // A pinned file need be in only the first bundle that pins it.
  const pinnedFiles = new Map<string, Uint8Array>();
  const bundles: Awaited<ReturnType<typeof verifyBundleFile>>[] = [];
  for (const each of listed) {
    const value = isJsonObject(each) ? each : {};
    const bundle = await verifyBundleFile({ ...reading, value }, { ...trust, isShared: true }, pinnedFiles);
    for (const [sha256, bytes] of bundle.pinnedFiles ?? []) pinnedFiles.set(sha256, bytes);
    bundles.push(bundle);
  }
  const reports = bundles.map(({ report }) => report);
  const steps = bundles.flatMap(({ report, filed, index }): FiledStep[] =>
    filed?.facts ? [{ report, facts: filed.facts, note: filed.note, index }] : [],
  );
  const [fork] = forkedLogs(bundles.map((bundle, i) => ({ ...bundle, file: `bundle ${i + 1}` })));
  const deal =
    steps.length < bundles.length
      ? failed("A bundle holds no readable record, so its place in the deal is unknown.")
      : fork
        ? failed(`In this file, ${fork.why}`)
        : checkOneDeal(steps.map(({ facts }) => facts));

  const checks = {
    ...Object.fromEntries(CHECK_NAMES.map((name) => [name, checkOfAll(name, reports)])),
    deal,
  };
  const isSound = worstOf(Object.values(checks)) !== "failed";
  const timeline = isSound ? timelineOf(steps) : [];
  const signaturesHold = reports.every((report) => report.checks.signatures?.result === "ok");
  const pins = steps.flatMap(({ facts }) => facts.pins);
  const files = [
    ...checkHeldFiles(pins, trust, signaturesHold),
    ...(isSound ? checkDeliveries(timeline, trust) : []),
  ];

  const [first] = bundles;
  const lastTerms = timeline.findLast(({ type }) => type === "amendment")?.address;
  const inForce = reports.find(({ canonical_sha256 }) => canonical_sha256 === lastTerms) ?? first?.report;
  const findings = new Map(reports.flatMap((each) => each.findings).map((each) => [each.why, each]));
  // The block stands beside the terms in force, so both come from one bundle.
  const found: Found = {
    ...inForce,
    evidence: "deal",
    checks,
    files,
    canonical_sha256: first?.report.canonical_sha256,
    simulated: reports.some(({ simulated }) => simulated),
    domains_basis: BASES.find((basis) => reports.some((each) => each.domains_basis === basis)),
    quorum_met: inForce?.quorum_met && reports.every(({ quorum_met }) => quorum_met),
    refusals: reports.flatMap(({ refusals }) => refusals),
    findings: [...findings.values()],
    report: null,
    notes: [...whatMayBeMissing(timeline), ...new Set(reports.flatMap(({ notes }) => notes))],
    does_not_establish: [...(inForce?.does_not_establish ?? []), STATEMENTS_CAVEAT],
    deal: {
      timeline,
      bundles: reports.map(({ kind, canonical_sha256, checks }) => ({ kind, canonical_sha256, checks })),
    },
  };
  return {
    report: reportOn(found, trust.mistakes),
    pinnedFiles,
    used: [...bundles.flatMap(({ used }) => used), ...namesOf({ files })],
    questions: bundles.flatMap(({ questions = [] }) => questions),
    claims: { ...first?.claims, logs: bundles.flatMap(({ claims }) => claims?.logs ?? []) },
  };
}

const STATEMENTS_CAVEAT = "that any statement is true: each is one party's word";

/** The weakest first. */
const BASES = ["log", "measurer", "keys"] as const;

const IN_EVERY_BUNDLE: Record<CheckName, string> = {
  signatures: "Every record passes its rules, and every signature holds.",
  log: "Every record is in a log that you trust.",
  domains: "Every signing key is tied to its party's domain.",
  time: "Every record existed by a block that you confirmed.",
};

function checkOfAll(name: CheckName, reports: Report[]): Check {
  const checks = reports.flatMap((report) => report.checks[name] ?? []);
  const result = worstOf(checks);
  const index = checks.findIndex((check) => check.result === result);
  const { why = "", needs } = checks[index] ?? {};
  if (result === "ok" && name !== "domains") return ok(IN_EVERY_BUNDLE[name]);
  if (result === "ok") {
    const onLog = reports.filter(({ domains_basis }) => domains_basis === "log");
    const later = ` For ${counted(onLog.length, "later bundle")}, it is on the word of the log's operator.`;
    return ok(`${IN_EVERY_BUNDLE[name]} ${why}${onLog.length > 0 && onLog[0] !== reports[0] ? later : ""}`);
  }
  const heights = new Set(checks.flatMap((check) => check.needs?.height ?? []));
  const blocks =
    heights.size > 1 && needs?.height ? `This file needs the blocks ${[...heights].join(", ")}. ` : "";
  return { result, why: `${blocks}Bundle ${index + 1} of ${reports.length}: ${why}`, needs };
}

const partiesOf = ({ publishers }: RecordFacts) => publishers.map(({ domain }) => domain).sort();

/** Each record names those before it by their hashes, so one that was dropped or swapped leaves a name with no record. */
function checkOneDeal([agreement, ...later]: RecordFacts[]): Check {
  if (agreement?.kind !== "agreement" || agreement.replaces)
    return failed("The first bundle is not the deal's first agreement.");
  const parties = partiesOf(agreement);
  const agreements = new Map(
    [agreement, ...later].filter(({ kind }) => kind === "agreement").map((each) => [each.identity, each]),
  );
  const statements = new Map(later.filter(({ about }) => about).map((each) => [each.address, each]));
  const taken = new Set<string>();
  const isFirstAt = (...place: (string | null | undefined)[]) =>
    !taken.has(place.join()) && Boolean(taken.add(place.join()));

  function faultOf(facts: RecordFacts): string | undefined {
    const { replaces, about } = facts;
    if (replaces) {
      const replaced = agreements.get(replaces.identity);
      if (!replaced) return "replaces an agreement that is not in this file";
      if (partiesOf(facts).join() !== parties.join()) return "is between other parties";
      if (facts.visibility !== replaced.visibility)
        return "has another publication than the agreement that it replaces";
      if (replaced.replaces?.ends) return "replaces an agreement that had ended the deal";
      return isFirstAt(replaces.identity)
        ? undefined
        : "replaces an agreement that another bundle replaces too";
    }
    if (!about) return "is neither an amendment of this deal nor a statement about it";
    const [by = ""] = partiesOf(facts);
    if (!parties.includes(by)) return "is a statement by someone who is not a party";
    if (!agreements.has(about.agreement)) return "is a statement about an agreement that is not in this file";
    for (const link of ["previous", "seen"] as const) {
      const [address, isOwn] = [about[link], link === "previous"];
      if (address === null) continue;
      const named = statements.get(address);
      if (!named) return `names an earlier statement, ${address}, that is not in this file`;
      if (named.about?.agreement !== about.agreement || partiesOf(named).includes(by) !== isOwn)
        return `names a statement, ${address}, that is not ${isOwn ? "its own" : "the other"} party's on the same agreement`;
    }
    return isFirstAt(about.agreement, by, about.previous)
      ? undefined
      : `takes the same place as another in the statements of ${by}`;
  }

  for (const [index, facts] of later.entries()) {
    const fault = faultOf(facts);
    if (fault) return failed(`Bundle ${index + 2} ${fault}.`);
  }
  const counts = `${counted(agreements.size - 1, "amendment")} and ${counted(statements.size, "statement")}`;
  return ok(`The agreement, ${counts} belong together, and nothing that one of them names is missing.`);
}

/** Whether each of the auditor's files is one that a party said it delivered. */
function checkDeliveries(timeline: DealStep[], trust: Trust): FileCheck[] {
  return trust.files.flatMap((file) => {
    const { name, what, sha256 } = file;
    const naming = timeline.filter(({ files }) => files?.some((each) => each.sha256 === sha256));
    if (what !== "file" || (naming.length === 0 && trust.isShared)) return [];
    const pinned_by = [...new Set(naming.flatMap(({ by }) => by))];
    return { file: name, what, sha256, pinned_by, ...checkDelivery(file, naming, timeline) };
  });
}

/** `naming` are the steps that name the file. */
function checkDelivery({ name, sha256 }: HeldFile, naming: DealStep[], timeline: DealStep[]): Check {
  const delivery = naming.findLast(({ type }) => type === "delivered");
  if (!delivery) {
    const elsewhere = naming[0] ? ` Step ${naming[0].step} names it, but not as a delivery.` : "";
    return failed(
      `${name} is not a file that was stated as delivered: its SHA-256 is ${sha256}.${elsewhere}`,
    );
  }
  const newer = timeline.find(({ type, step }) => type === "delivered" && step > delivery.step);
  const why = `${name} is the file that ${delivery.by} stated it delivered, in step ${delivery.step}.${newer ? ` Step ${newer.step} is a later delivery.` : ""}`;
  return delivery.signed ? ok(why) : unchecked(`${why} That statement's signature was not checked.`);
}

/** Nothing names a party's newest statements, so whoever made the file could have left them out. */
function whatMayBeMissing(timeline: DealStep[]): string[] {
  const [agreement] = timeline;
  if (!agreement) return [];
  const ofParties = agreement.by.map((party) => {
    const last = timeline.findLast(({ by }) => by.length === 1 && by[0] === party);
    return last
      ? `Statements by ${party} after its last one shown, step ${last.step}, may be missing from this file.`
      : `This file holds no statement by ${party}. Any that it made may be missing.`;
  });
  const ending = timeline.find(({ type }) => type === "ending");
  const amendment = timeline.findLast(({ type }) => type === "amendment");
  return [
    ...(amendment ? [`The terms shown are those of the last amendment, step ${amendment.step}.`] : []),
    ...ofParties,
    ending ? `Both parties ended the deal in step ${ending.step}.` : "A later amendment may be missing too.",
  ];
}
