import pLimit from "p-limit";
import type { StatusDocument } from "../../core/api/documents.js";
import { printable } from "../../core/base/display.js";
import { formatOf } from "../../core/records/kinds.js";
import type { Metrics } from "../metrics.js";
import { PARKING } from "../store/parking.js";
import { Capacity } from "./capacity.js";
import type { CheckResult } from "./check.js";
import type { Submitted } from "./checker.js";
import type { Client } from "./clients.js";
import { Failure, unlessErased } from "./failure.js";
import { locationOf } from "./fetch-budget.js";
import { type Intake, type Outcome, refusalCodes } from "./intake.js";
import { REQUEST_OVERHEAD_BYTES } from "./limits.js";
import { type Site, statusOfFiled, statusOfNew, urlOf } from "./status.js";

const MAX_BYTES_WAITING_TO_PARK = 6 * 1024 * 1024;

/** Takes a record that a client has sent to its answer: filed, already on file, refused or parked. */
export class Submissions {
  // Parking takes a lock. A short queue with one at work keeps a flood from using up the database's connections.
  readonly #waitingToPark = new Capacity(MAX_BYTES_WAITING_TO_PARK);
  readonly #oneAtATime = pLimit(1);

  constructor(
    private readonly site: Site,
    private readonly intake: Intake,
    private readonly metrics: Metrics,
    private readonly retrySeconds: number,
  ) {}

  async submit(record: Submitted, checked: CheckResult, client: Client): Promise<StatusDocument> {
    const outcome = await this.file(record, checked, client);
    if (outcome.result === "filed") return statusOfNew(this.site, outcome);
    return { ...(await statusOfFiled(this.site, outcome.first, { isHolder: true })), dedup: true };
  }

  /** Throws a Failure unless the record ends up on file. */
  async file(
    record: Submitted,
    checked: CheckResult,
    client: Client,
  ): Promise<Outcome & { result: "filed" | "on_file" }> {
    const { kind } = checked;
    const outcome = await this.intake.take(record, checked, client);
    switch (outcome.result) {
      case "filed":
        return outcome;
      case "on_file":
        unlessErased(outcome.first);
        return outcome;
      case "refused": {
        const { report, refusals } = outcome.judgement;
        const codes = refusalCodes(outcome.judgement);
        for (const code of codes) this.metrics.refusals.inc({ kind, code });
        throw new Failure(422, "refused", refusals[0]?.why ?? "", undefined, {
          status: "refused",
          codes,
          report: report(),
        });
      }
      case "unreachable":
        throw await this.#park(outcome, client, record.body.length + REQUEST_OVERHEAD_BYTES);
    }
  }

  async #park({ facts, keyUrl, cause }: Outcome & { result: "unreachable" }, client: Client, size: number) {
    const { site, retrySeconds } = this;
    const insert = () =>
      site.store.parking.park({ ...facts, key: locationOf(facts.kind, keyUrl), client }, retrySeconds);
    // A parked record has a status that anyone can ask for, which a statement must not have.
    const mayPark = formatOf(facts.kind).readBy !== "feed";
    const isParked =
      mayPark &&
      this.#waitingToPark.hasRoomFor(size) &&
      (await this.#waitingToPark.admit(size, () => this.#oneAtATime(insert)));
    const next = isParked
      ? `The record is parked, and will be tried again for ${PARKING.hours} hours with no further call.`
      : `${mayPark ? "There is no room to park the record" : "The record was not kept"}; resend it later.`;
    const why = `Could not fetch the key at key_url: ${printable(cause)}. ${next}`;
    const url = urlOf(site, facts.kind, facts.address);
    return new Failure(503, "key_url_unreachable", why, retrySeconds, {
      key_url: keyUrl,
      ...(isParked && { status: "waiting_for_key", canonical_sha256: facts.address, url }),
    });
  }
}
