// What is wrong with this process, if anything. /readyz, the metrics and the log all get it from here.
import type { Logger } from "pino";
import { causeOf } from "../net/download.js";
import { isUnwritable } from "./store/database.js";

/** In the order in which /readyz looks for a reason. */
export const PARTS = [
  "database",
  "disk",
  "halt",
  "signatures",
  "seal_job",
  "workers",
  "redis",
  "log_output",
] as const;
export type Part = (typeof PARTS)[number];

/** Without these a record is still filed, so they are reported but leave the process in service. */
const NOT_REQUIRED: Part[] = ["workers", "redis", "log_output"];
export const isRequired = (part: Part): boolean => !NOT_REQUIRED.includes(part);

/** Says what is wrong, or gives undefined. */
export type Probe = () => string | undefined | Promise<string | undefined>;

/** Each part that is watched, with its problem if it has one. */
export type Findings = Map<Part, string | undefined>;

const INTERVAL_MS = 5000;
/** A load balancer sends nothing to a process that is not ready, so no later write may come to clear this. */
const FAILED_WRITE_MS = 15_000;

export class HealthMonitor {
  readonly #probes = new Map<Part, Probe>();
  #latest: Findings = new Map();
  #checking: Promise<Findings> | undefined;
  #failedWrite: { why: string; at: number } | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly logger: Logger) {}

  watch(part: Part, probe: Probe): void {
    this.#probes.set(part, probe);
  }

  /** A probe can succeed where a filing cannot, so the intake tells how each of its writes went. */
  writeFailed(error: unknown): void {
    if (isUnwritable(error)) this.#failedWrite = { why: unwritable(error), at: performance.now() };
  }

  writeSucceeded(): void {
    this.#failedWrite = undefined;
  }

  /** Callers that arrive together share one round of probes. */
  check(): Promise<Findings> {
    this.#checking ??= this.#probeAll().finally(() => {
      this.#checking = undefined;
    });
    return this.#checking;
  }

  /** Keeps checking, so that the log tells of a problem even if nobody asks. */
  start(): void {
    this.#timer = setInterval(() => this.check(), INTERVAL_MS).unref();
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  async #probeAll(): Promise<Findings> {
    const results = await Promise.all(
      PARTS.filter((part) => this.#probes.has(part)).map(async (part) => {
        try {
          return { part, why: await this.#probes.get(part)?.() };
        } catch (error) {
          return { part, error };
        }
      }),
    );
    const findings: Findings = new Map(results.map(({ part, why }) => [part, why]));
    // Every probe that can throw does so because of the database.
    const { error } = results.find((result) => result.error) ?? {};
    if (isUnwritable(error)) findings.set("disk", unwritable(error));
    else if (error) findings.set("database", `The database cannot be used: ${causeOf(error)}.`);
    if (this.#failedWrite && performance.now() - this.#failedWrite.at < FAILED_WRITE_MS)
      findings.set("disk", findings.get("disk") ?? this.#failedWrite.why);
    if (this.#timer) this.#logChanges(findings);
    return findings;
  }

  #logChanges(findings: Findings): void {
    for (const [part, why] of findings) {
      const before = this.#latest.get(part);
      if (why && !before) this.logger.warn({ part, why }, isRequired(part) ? "not ready" : "degraded");
      if (before && !why) this.logger.info({ part }, "recovered");
    }
    this.#latest = findings;
  }
}

const unwritable = (error: unknown) => `The database cannot store anything: ${causeOf(error)}.`;
