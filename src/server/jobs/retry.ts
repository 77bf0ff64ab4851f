import { readJson } from "../../core/base/json.js";
import type { Intake } from "../intake/intake.js";
import { readForFiling, refusalCodes } from "../intake/intake.js";
import type { Parking } from "../store/parking.js";
import { backOff, type Job, MAX_DUE } from "./job.js";

/** All retries share one fetch budget a host, which leaves the rest of it to fresh requests. */
const AS_CLIENT = "retry";

export function retryJob(parking: Parking, intake: Intake, retrySeconds: number): Job {
  return {
    name: "retry",
    concurrency: 32,
    due: () => parking.due(MAX_DUE),
    async run(address) {
      const parked = await parking.ifDue(address);
      if (!parked) return;
      if (!parked.record) return parking.forgetEnding(address);

      const record = readForFiling(parked.kind, readJson(parked.record));
      const outcome = await intake.take(record, AS_CLIENT, parked.record.length);
      // A crash here leaves the row due, and the next try finds the record on file.
      switch (outcome.result) {
        case "filed":
          return parking.release(address);
        case "on_file":
          if (outcome.first.address === address) return parking.release(address);
          return parking.end(address, { status: "duplicate", duplicateOf: outcome.first.address });
        case "refused":
          return parking.end(address, { status: "refused", codes: refusalCodes(outcome.judgement) });
        case "unreachable":
          if (parked.isExpired) return parking.end(address, { status: "expired" });
          return parking.postpone(address, backOff(retrySeconds, parked.attempts + 1));
      }
    },
  };
}
