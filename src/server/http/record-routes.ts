import { accepts } from "hono/accepts";
import type { StatusDocument } from "../../core/api/documents.js";
import { writeBundle } from "../../core/bundle/format.js";
import type { Kind } from "../../core/records/format.js";
import { KINDS } from "../../core/records/kinds.js";
import { bundleOf, evidenceFor, proofOf } from "../store/evidence.js";
import type { Filing } from "../store/filings.js";
import { type App, answer, CACHE, HttpError, json, notFound, type Request, retryAfter } from "./answers.js";
import type { Context } from "./context.js";
import { listPublic } from "./listing.js";
import { recordPageAnswer } from "./page-routes.js";
import { statusOfFiled, statusOfParked } from "./status.js";

export const RECORD_FILE = /^([0-9a-fA-F]{64})(\.json|\.json\.ots|\.bundle\.json)?$/;

const unknownRecord = (kind: Kind) => notFound(`No ${kind} with this address is on file.`);

/** Most records are sealed and stamped within seconds, so a long batch interval is no reason to wait it out. */
const notYet = (step: "sealed" | "stamped", { description }: Context) =>
  new HttpError(
    404,
    `not_${step}_yet`,
    `The record is filed, but not ${step} yet.`,
    retryAfter(Math.min(description.batch_seconds, 5)),
  );

async function readableFiling(
  { store }: Context,
  kind: Kind,
  address: string,
  isHolder: boolean,
): Promise<Filing> {
  const filing = await store.filings.byAddress(address);
  if (filing?.kind !== kind) throw unknownRecord(kind);
  if (filing.visibility === "private" && !isHolder) {
    throw new HttpError(
      403,
      "private",
      "Its parties did not publish this record. A holder gets the bundle by sending the record in a POST to the bundle's URL.",
    );
  }
  return filing;
}

export async function bundleAnswer(
  context: Context,
  kind: Kind,
  address: string,
  { isHolder }: { isHolder: boolean },
): Promise<Response> {
  const filing = await readableFiling(context, kind, address, isHolder);
  const evidence = await evidenceFor(context.store, filing);
  if (!evidence) throw notYet("sealed", context);
  return answer(200, "application/json", writeBundle(bundleOf(filing, evidence, context.sealer.key.text)));
}

async function bytesAnswer(context: Context, kind: Kind, address: string): Promise<Response> {
  const { record, visibility } = await readableFiling(context, kind, address, false);
  return answer(200, "application/json", record, {
    "cache-control": visibility === "public" ? CACHE.forever : CACHE.foreverInPrivate,
  });
}

async function proofAnswer(context: Context, kind: Kind, address: string): Promise<Response> {
  const placement = await context.store.filings.placementOf(address);
  if (placement?.kind !== kind) throw unknownRecord(kind);
  const evidence = await evidenceFor(context.store, placement);
  const proof = evidence && proofOf(evidence);
  if (!proof) throw notYet("stamped", context);
  return answer(200, "application/vnd.opentimestamps.v1", proof);
}

async function findStatus(
  context: Context,
  kind: Kind,
  address: string,
): Promise<StatusDocument | undefined> {
  const { filings, parking } = context.store;
  const onFile = async () => {
    const filing = await filings.byAddress(address);
    return filing?.kind === kind ? statusOfFiled(context, filing, { isHolder: false }) : undefined;
  };
  const filed = await onFile();
  if (filed) return filed;
  const parked = await parking.byAddress(address);
  // It may have gone from parked to filed between the two reads.
  return parked?.kind === kind ? statusOfParked(context, parked) : onFile();
}

export const wantsPage = (request: Request): boolean =>
  accepts(request, {
    header: "Accept",
    supports: ["application/json", "text/html"],
    default: "application/json",
  }) === "text/html";

export function recordRoutes(app: App, context: Context): void {
  app.get("/agreements", async (request) => json(200, await listPublic(context, request.req.query())));

  for (const kind of KINDS) {
    app.get(`/${kind}`, () => json(200, context.description));
    app.get(`/${kind}/:file`, async (request) => {
      const [, hex, ending] = RECORD_FILE.exec(request.req.param("file")) ?? [];
      if (!hex) throw notFound("An address is a SHA-256 in 64 hex digits.");
      const address = hex.toLowerCase();
      if (ending === ".json") return bytesAnswer(context, kind, address);
      if (ending === ".json.ots") return proofAnswer(context, kind, address);
      if (ending === ".bundle.json") return bundleAnswer(context, kind, address, { isHolder: false });
      const status = await findStatus(context, kind, address);
      if (!status) throw unknownRecord(kind);
      return wantsPage(request) ? recordPageAnswer(context, status) : json(200, status, { vary: "Accept" });
    });
  }
}
