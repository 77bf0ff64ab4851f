import pLimit from "p-limit";
import * as v from "valibot";
import { EnvelopeShape, type ErrorDocument } from "../../core/api/documents.js";
import { printable } from "../../core/base/display.js";
import { type JsonReading, readJson } from "../../core/base/json.js";
import type { Kind, ReadRecord } from "../../core/records/format.js";
import { KINDS, recognisedFormat } from "../../core/records/kinds.js";
import { type Outcome, REQUEST_OVERHEAD_BYTES, readForFiling, refusalCodes } from "../intake/intake.js";
import { keyHostOf } from "../intake/key-cache.js";
import { MemoryBudget } from "../intake/memory-budget.js";
import { PARKING } from "../store/parking.js";
import { Admission } from "./admission.js";
import { type App, badRequest, HttpError, json, type Request, retryAfter } from "./answers.js";
import { readBody } from "./body.js";
import type { Context } from "./context.js";
import { LOAD } from "./limits.js";
import { bundleAnswer, RECORD_FILE } from "./record-routes.js";
import { statusOfFiled, statusOfNew, urlOf } from "./status.js";

/** Parking takes a lock. One at a time, and a short line, keep a flood of it from the connections and room that filing needs. */
const MAX_BYTES_WAITING_TO_PARK = 6 * 1024 * 1024;

function unwrap(reading: JsonReading): JsonReading {
  const { value } = reading;
  if (!value || !("record_canonical" in value) || recognisedFormat(reading)) return reading;
  if (!v.is(EnvelopeShape, value)) throw badRequest("record_canonical must be a string: the record's text.");
  return readJson(value.record_canonical);
}

export function intakeRoutes(app: App, context: Context): void {
  const { store, intake, clients, metrics, retrySeconds } = context;
  const recorderDomain = new URL(context.publicUrl).hostname;
  const arriving = new MemoryBudget(LOAD.bytesArriving);
  const inHand = new Admission(LOAD.bytesInHand);
  const waitingToPark = new Admission(MAX_BYTES_WAITING_TO_PARK);
  const inTurn = pLimit(1);

  async function withSubmission(
    request: Request,
    kind: Kind,
    work: (submission: ReadRecord, client: string, bytes: number) => Promise<Response>,
  ) {
    const { incoming } = request.env;
    const client = await clients.admit(incoming);
    const body = await readBody(incoming, arriving);
    return inHand.admit(body.length + REQUEST_OVERHEAD_BYTES, () =>
      work(readForFiling(kind, unwrap(readJson(body)), recorderDomain), client, body.length),
    );
  }

  async function park(
    { facts, keyUrl, cause }: Extract<Outcome, { result: "unreachable" }>,
    client: string,
    bytes: number,
  ): Promise<Response> {
    const insert = () => store.parking.park({ ...facts, keyHost: keyHostOf(keyUrl), client }, retrySeconds);
    const isParked = await waitingToPark
      .admit(bytes + REQUEST_OVERHEAD_BYTES, () => inTurn(insert))
      .catch((error) => {
        if (error instanceof HttpError) return false;
        throw error;
      });
    metrics.outcomes.inc({ kind: facts.kind, outcome: isParked ? "parked" : "parking_full" });
    const next = isParked
      ? `The record is parked, and will be tried for ${PARKING.hours} hours with no further call.`
      : "There is no room to park the record; resend it later.";
    const document: ErrorDocument = {
      error: "key_url_unreachable",
      why: `No key could be had from key_url: ${printable(cause)}. ${next}`,
      key_url: keyUrl,
    };
    if (!isParked) return json(503, document, retryAfter(retrySeconds));
    const url = urlOf(context, facts.kind, facts.address);
    return json(
      503,
      { ...document, status: "waiting_for_key", canonical_sha256: facts.address, url },
      { ...retryAfter(retrySeconds), location: url },
    );
  }

  async function answerTo(outcome: Outcome, kind: Kind, client: string, bytes: number): Promise<Response> {
    if (outcome.result === "unreachable") return park(outcome, client, bytes);
    if (outcome.result === "refused") {
      const { report, refusals } = outcome.judgement;
      metrics.outcomes.inc({ kind, outcome: "refused" });
      for (const code of refusalCodes(outcome.judgement)) metrics.refusals.inc({ kind, code });
      return json(422, {
        error: "refused",
        status: "refused",
        why: refusals[0]?.why ?? "",
        report,
      } satisfies ErrorDocument);
    }
    const isNew = outcome.result === "filed";
    const status = isNew
      ? await statusOfNew(context, outcome)
      : { ...(await statusOfFiled(context, outcome.first, { isHolder: true })), dedup: true };
    metrics.outcomes.inc({ kind, outcome: isNew ? "filed" : "dedup" });
    return json(isNew ? 201 : 200, status, { location: status.url });
  }

  for (const kind of KINDS) {
    app.post(`/${kind}`, async (request) => {
      const stopClock = metrics.latency.startTimer();
      try {
        return await withSubmission(request, kind, async (submission, client, bytes) =>
          answerTo(await intake.take(submission, client, bytes), kind, client, bytes),
        );
      } catch (error) {
        metrics.outcomes.inc({ kind, outcome: error instanceof HttpError ? error.code : "unavailable" });
        throw error;
      } finally {
        stopClock();
      }
    });

    app.post(`/${kind}/:file`, (request) => {
      const [, address, ending] = RECORD_FILE.exec(request.req.param("file")) ?? [];
      if (!address || ending !== ".bundle.json") return request.notFound();
      return withSubmission(request, kind, async ({ facts }) => {
        if (facts?.address !== address.toLowerCase())
          throw new HttpError(403, "private", "The body is not the record with this address.");
        return bundleAnswer(context, kind, facts.address, { isHolder: true });
      });
    });
  }
}
