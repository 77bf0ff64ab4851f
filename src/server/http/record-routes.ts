import { accepts } from "hono/accepts";
import type { Kind, Visibility } from "../../core/records/format.js";
import { KINDS } from "../../core/records/kinds.js";
import { BUNDLE_WAIT } from "../intake/limits.js";
import type { Body } from "../intake/recorder.js";
import {
  type App,
  answer,
  CACHE,
  type Context,
  type HeaderMap,
  json,
  type Request,
  unwrap,
} from "./context.js";
import { recordPageAnswer } from "./page-routes.js";
import { type Bodies, preferredWait } from "./requests.js";

const BULK_IDLE_MS = 180_000;
const RECORD_FILE = /^(.*?)(\.json|\.json\.ots|\.bundle\.json)?$/s;

export const wantsPage = (request: Request): boolean =>
  accepts(request, {
    header: "Accept",
    supports: ["application/json", "text/html"],
    default: "application/json",
  }) === "text/html";

const isOn = (flag = "") => ["1", "true"].includes(flag);

const cachingOf = (visibility: Visibility) => ({
  "cache-control": visibility === "public" ? CACHE.publicRecord : CACHE.unlistedRecord,
});

export function recordRoutes(app: App, context: Context, bodies: Bodies): void {
  const { recorderFor } = context;
  const bodyOf = (request: Request) => (limit: number) => bodies.read(request, limit);

  function download(request: Request, type: string, body: string | Uint8Array, headers?: HeaderMap) {
    bodies.countUntilSent(request, body.length);
    return answer(200, type, body, headers);
  }

  async function bundle(request: Request, kind: Kind, address: string, record?: Body) {
    const pinned = isOn(request.req.query("pinned"));
    return download(
      request,
      "application/json",
      unwrap(await recorderFor(request).bundle(address, { kind, record, pinned })),
    );
  }

  app.get("/party/:domain/filings", async (request) => {
    const { url: target = "", headers } = request.env.incoming;
    const { cursor, bundles } = request.req.query();
    const page = await recorderFor(request).feed({
      domain: request.req.param("domain"),
      cursor: cursor || undefined,
      bundles: isOn(bundles),
      target,
      headers: {
        signature: headers.signature?.toString(),
        "signature-input": headers["signature-input"]?.toString(),
      },
    });
    return download(request, "application/json", JSON.stringify(unwrap(page)));
  });

  app.get("/agreements", async (request) => {
    const { domain, cursor } = request.req.query();
    return json(200, unwrap(await recorderFor(request).list(domain, cursor)));
  });

  app.get("/conduct/key", async (request) => json(200, unwrap(await recorderFor(request).measurerKey())));
  app.get("/conduct/:domain/:sha256?", async (request) => {
    const { domain, sha256 } = request.req.param();
    const walk = unwrap(await recorderFor(request).conduct(domain, sha256));
    return json(200, walk, { "cache-control": sha256 ? CACHE.forever : CACHE.never });
  });

  for (const kind of KINDS) {
    const recordIn = ({ req }: Request) => ({
      kind,
      address: req.param("address") ?? "",
      identity: req.header("chirograph-holder"),
    });

    app.get(`/${kind}`, async (request) => json(200, unwrap(await recorderFor(request).describe())));

    app.post(`/${kind}`, async (request) => {
      const waitSeconds = preferredWait(request.env.incoming);
      const filed = await recorderFor(request).submit(bodyOf(request), { kind, waitSeconds });
      const status = unwrap(filed);
      const applied = waitSeconds && {
        "preference-applied": `wait=${Math.min(waitSeconds, BUNDLE_WAIT.seconds)}`,
      };
      return json(filed.status, status, { location: status.url, ...applied });
    });

    app.post(`/${kind}s`, async (request) => {
      // A thousand records can wait on key hosts for longer than an idle connection is kept.
      request.env.incoming.setTimeout(BULK_IDLE_MS);
      const lines = unwrap(await recorderFor(request).submitMany(kind, bodyOf(request)));
      return download(
        request,
        "application/x-ndjson",
        lines.map((line) => `${JSON.stringify(line)}\n`).join(""),
      );
    });

    app.get(`/${kind}/:file`, async (request) => {
      const [, address = "", ending] = RECORD_FILE.exec(request.req.param("file")) ?? [];
      const recorder = recorderFor(request);
      if (ending === ".bundle.json") return bundle(request, kind, address);
      if (ending === ".json") {
        const { content, visibility } = unwrap(await recorder.file({ kind, address }));
        return download(request, "application/json", content, cachingOf(visibility));
      }
      if (ending === ".json.ots")
        return answer(
          200,
          "application/vnd.opentimestamps.v1",
          unwrap(await recorder.proof({ kind, address })),
        );
      const status = unwrap(await recorder.status(address, { kind }));
      return wantsPage(request)
        ? recordPageAnswer(context, request, status)
        : json(200, status, { vary: "Accept" });
    });

    app.post(`/${kind}/:file`, (request) => {
      const [, address = "", ending] = RECORD_FILE.exec(request.req.param("file")) ?? [];
      return ending === ".bundle.json" ? bundle(request, kind, address, bodyOf(request)) : request.notFound();
    });

    app.put(`/${kind}/:address/pinned/:sha256`, async (request) => {
      const attached = await recorderFor(request).attach(
        recordIn(request),
        bodyOf(request),
        request.req.param("sha256"),
      );
      return json(attached.status, unwrap(attached));
    });

    app.get(`/${kind}/:address/pinned/:sha256`, async (request) => {
      const sha256 = request.req.param("sha256").toLowerCase();
      const { content, visibility } = unwrap(await recorderFor(request).file(recordIn(request), sha256));
      // A stranger chose these bytes, so no browser may show or run them.
      return download(request, "application/octet-stream", content, {
        "content-disposition": `attachment; filename="${sha256}"`,
        "content-security-policy": "default-src 'none'; sandbox",
        ...cachingOf(visibility),
      });
    });

    app.post(`/${kind}/:address/subscriptions`, async (request) =>
      json(201, unwrap(await recorderFor(request).subscribe(recordIn(request), bodyOf(request)))),
    );
  }
}
