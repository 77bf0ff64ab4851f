import { accepts } from "hono/accepts";
import { KINDS } from "../../core/records/kinds.js";
import { BODY, LOAD } from "../intake/limits.js";
import { MemoryBudget } from "../intake/memory-budget.js";
import { addressIn } from "../intake/recorder.js";
import { type App, answer, CACHE, json, type Request, unwrap } from "./answers.js";
import type { Context } from "./context.js";
import { recordPageAnswer } from "./page-routes.js";
import { readBody } from "./requests.js";

const RECORD_FILE = /^(.*?)(\.json|\.json\.ots|\.bundle\.json)?$/s;

export const wantsPage = (request: Request): boolean =>
  accepts(request, {
    header: "Accept",
    supports: ["application/json", "text/html"],
    default: "application/json",
  }) === "text/html";

export function recordRoutes(app: App, context: Context): void {
  const { reader, reads, recorderFor } = context;
  const arriving = new MemoryBudget(LOAD.bytesArriving);
  const bodyOf = (request: Request) => () => readBody(request.env.incoming, BODY.bytes, arriving);

  for (const kind of KINDS) {
    app.get(`/${kind}`, async () => json(200, await context.describe()));

    app.post(`/${kind}`, async (request) => {
      const filed = await recorderFor(request).submit(bodyOf(request), { kind });
      return json(filed.status, unwrap(filed), { location: unwrap(filed).url });
    });

    app.post(`/${kind}/:file`, async (request) => {
      const [, address = "", ending] = RECORD_FILE.exec(request.req.param("file")) ?? [];
      if (ending !== ".bundle.json") return request.notFound();
      const bundle = await recorderFor(request).bundle(address, { kind, record: bodyOf(request) });
      return answer(200, "application/json", unwrap(bundle));
    });

    app.get(`/${kind}/:file`, async (request) => {
      const [, name = "", ending] = RECORD_FILE.exec(request.req.param("file")) ?? [];
      const address = addressIn(name);
      if (ending === ".json") {
        const { record, visibility } = await reads.admit(1, () => reader.readable({ address, kind }));
        const caching = visibility === "public" ? CACHE.forever : CACHE.foreverInPrivate;
        return answer(200, "application/json", record, { "cache-control": caching });
      }
      if (ending === ".json.ots") {
        const proof = await reads.admit(1, () => reader.proof({ address, kind }));
        return answer(200, "application/vnd.opentimestamps.v1", proof);
      }
      if (ending)
        return answer(200, "application/json", unwrap(await recorderFor(request).bundle(address, { kind })));
      const status = unwrap(await recorderFor(request).status(address, { kind }));
      return wantsPage(request) ? recordPageAnswer(context, status) : json(200, status, { vary: "Accept" });
    });
  }
}
