import { retryDelay } from "../../net/retry.js";
import type { Checker } from "../intake/checker.js";
import { type Intake, refusalCodes } from "../intake/intake.js";
import type { Parking } from "../store/parking.js";
import { type Job, MAX_DUE } from "./job.js";

const TRIES_PER_CLIENT = 16;

export function retryJob(parking: Parking, checker: Checker, intake: Intake, retrySeconds: number): Job {
  return {
    name: "retry",
    concurrency: MAX_DUE,
    due: () => parking.due(MAX_DUE, TRIES_PER_CLIENT),
    async run(address) {
      const parked = await parking.ifDue(address);
      if (!parked) return;
      if (!parked.record) return parking.forgetEnding(address);

      const record = { body: parked.record, kind: parked.kind };
      // The fetches are counted against the client that sent the record.
      const client = { name: parked.client, tokenId: parked.tokenId };
      const outcome = await intake.take(record, await checker.forFiling(record, "remembered"), client);
      // A crash here leaves the row due, and the next try finds the record on file.
      switch (outcome.result) {
        case "filed":
          return parking.release(address);
        case "on_file":
          if (outcome.first.address === address || outcome.first.erasedAt) return parking.release(address);
          return parking.end(address, { status: "duplicate", duplicateOf: outcome.first.address });
        case "refused":
          return parking.end(address, { status: "refused", codes: refusalCodes(outcome.judgement) });
        case "unreachable":
          if (parked.isExpired) return parking.end(address, { status: "expired" });
          // With equal waits, the same records would come first each time and use up their host's budget.
          return parking.postpone(
            address,
            retryDelay(parked.attempts + 1, { firstSeconds: retrySeconds }) * (1 - Math.random() / 2),
          );
      }
    },
  };
}
