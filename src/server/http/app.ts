import { Hono } from "hono";
import type { HealthDocument } from "../../core/api/documents.js";
import { jsonSchemas } from "../../core/api/json-schemas.js";
import { openApi } from "../../core/api/openapi.js";
import { memoize } from "../../core/base/memoize.js";
import { reasonNotReady } from "../health-monitor.js";
import { Failure, failureOf, notFound, unavailable } from "../intake/failure.js";
import { METRICS_TYPE } from "../metrics.js";
import { type App, answer, CACHE, type Context, type Env, json, type Request } from "./context.js";
import { mcpRoute } from "./mcp-route.js";
import { errorPageAnswer, pageRoutes } from "./page-routes.js";
import { recordRoutes, wantsPage } from "./record-routes.js";
import { Bodies } from "./requests.js";

const PREFLIGHT = {
  "access-control-allow-origin": "*",
  "access-control-allow-methods": "GET, POST, PUT",
  "access-control-allow-headers": "Authorization, Chirograph-Holder, Content-Type, Prefer",
  "access-control-max-age": "86400",
};

/** All that a worker serves. */
export function healthApp(context: Context): App {
  const app = new Hono<Env>();
  const answerWith = ({ status, code, message, error, retryAfterSeconds }: Failure, request: Request) => {
    const headers = {
      ...(retryAfterSeconds !== undefined && {
        "retry-after": String(Math.max(1, Math.ceil(retryAfterSeconds))),
      }),
      ...(error.url && { location: error.url }),
      ...(code === "unauthorized" && { "www-authenticate": "Bearer" }),
      ...(code === "slow_body" && { connection: "close" }),
    };
    if (!["GET", "HEAD"].includes(request.req.method) || !wantsPage(request))
      return json(status, error, headers);
    return errorPageAnswer(context, { status, code, message, headers }, request);
  };

  app.onError((error, request) => answerWith(failureOf(error, context.logger), request));
  app.notFound((request) =>
    answerWith(notFound("There is no such route. /openapi.json lists them."), request),
  );
  healthRoutes(app, context);
  return app;
}

export function serviceApp(context: Context): App {
  const app = healthApp(context);
  const bodies = new Bodies();
  recordRoutes(app, context, bodies);
  mcpRoute(app, context, bodies);
  app.options("*", () => new Response(null, { status: 204, headers: PREFLIGHT }));

  // The routes above limit themselves.
  app.get("*", (_request, next) => context.reads.admit(1, next));
  logRoutes(app, context);
  pageRoutes(app, context);

  // Worked out when first asked for, so that they do not slow the start.
  const description = memoize(async () => openApi());
  const allSchemas = memoize(async () => jsonSchemas());
  app.get("/openapi.json", async () => json(200, await description(), { "cache-control": CACHE.revalidate }));
  app.get("/schema/:name", async (request) => {
    const schemas = await allSchemas();
    const schema = schemas.get(request.req.param("name"));
    if (!schema) throw notFound(`The schemas are ${[...schemas.keys()].join(", ")}.`);
    return json(200, schema, { "cache-control": CACHE.revalidate });
  });
  return app;
}

function logRoutes(app: App, { catalogue }: Context): void {
  const changing = { "cache-control": CACHE.revalidate };
  const text = (body: string) => answer(200, "text/plain; charset=utf-8", body, changing);

  app.get("/log/key", async () => text(`${await catalogue.logKey()}\n`));
  app.get("/log/keys", async () => json(200, await catalogue.logKeys(), changing));
  app.get("/log/checkpoint", async () => text(await catalogue.checkpoint()));
  app.get("/log/witnessed", async () => text(await catalogue.witnessedCheckpoint()));
  app.get("/log/erasures", async ({ req }) => json(200, await catalogue.erasures(req.query("cursor"))));
  app.get("/log/tile/*", async ({ req }) => {
    const tile = await catalogue.tile(req.path.slice("/log/".length));
    return answer(200, "application/octet-stream", tile, { "cache-control": CACHE.forever });
  });
}

function healthRoutes(app: App, { health, scrapeMetrics }: Context): void {
  app.get("/healthz", () => json(200, { status: "ok" } satisfies HealthDocument));

  app.get("/readyz", async () => {
    const findings = await health.check();
    const reason = reasonNotReady(findings);
    if (reason?.part === "halt") throw new Failure(503, "sealing_halted", reason.why, 60);
    if (reason) throw unavailable(reason.why);
    return json(200, {
      status: "ok",
      redis: findings.has("redis") ? (findings.get("redis") ? "down" : "up") : undefined,
      degraded: [...findings.values()].filter(Boolean).join(" ") || undefined,
    } satisfies HealthDocument);
  });

  app.get("/metrics", async () => {
    if (!scrapeMetrics) throw notFound("The metrics are not served on this port.");
    return answer(200, METRICS_TYPE, await scrapeMetrics());
  });
}
