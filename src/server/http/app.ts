import { Hono } from "hono";
import { jsonSchemas } from "../../core/api/json-schemas.js";
import { openApi } from "../../core/api/openapi.js";
import { messageOf } from "../../core/base/display.js";
import { isUnavailable } from "../store/database.js";
import { Admission } from "./admission.js";
import {
  type App,
  CACHE,
  type Env,
  HttpError,
  json,
  notFound,
  type Request,
  unavailable,
} from "./answers.js";
import type { Context } from "./context.js";
import { healthRoutes } from "./health-routes.js";
import { intakeRoutes } from "./intake-routes.js";
import { LOAD } from "./limits.js";
import { logRoutes } from "./log-routes.js";
import { errorPageAnswer, pageRoutes } from "./page-routes.js";
import { recordRoutes, wantsPage } from "./record-routes.js";

const PREFLIGHT = {
  "access-control-allow-origin": "*",
  "access-control-allow-methods": "GET, POST",
  "access-control-allow-headers": "Content-Type",
  "access-control-max-age": "86400",
};

/** All that a worker serves. */
export function healthApp(context: Context): App {
  const app = new Hono<Env>();
  let lastOutageLogged = 0;

  const classify = (error: Error): HttpError => {
    if (error instanceof HttpError) return error;
    // The message alone: a database error's other members can quote a row.
    if (!isUnavailable(error)) {
      context.logger.error({ why: messageOf(error), stack: error.stack }, "request failed");
      return new HttpError(500, "internal_error", "The service failed. Its operator's log has the cause.");
    }
    if (Date.now() - lastOutageLogged > 1000) {
      context.logger.warn({ why: messageOf(error) }, "the database is away");
      lastOutageLogged = Date.now();
    }
    return unavailable("The database cannot be reached. Try again shortly; sending a record twice is safe.");
  };
  const answerWith = (error: HttpError, request: Request) =>
    request.req.method !== "POST" && wantsPage(request)
      ? errorPageAnswer(context, error)
      : json(error.status, error.document, error.headers);

  app.onError((error, request) => answerWith(classify(error), request));
  app.notFound((request) =>
    answerWith(notFound("There is no such route. /openapi.json lists them."), request),
  );
  healthRoutes(app, context);
  return app;
}

export function serviceApp(context: Context): App {
  const app = healthApp(context);
  intakeRoutes(app, context);
  app.options("*", () => new Response(null, { status: 204, headers: PREFLIGHT }));

  const reads = new Admission(LOAD.reads);
  app.get("*", (_request, next) => reads.admit(1, next));
  recordRoutes(app, context);
  logRoutes(app, context);
  pageRoutes(app, context);

  const schemas = jsonSchemas();
  const description = openApi();
  app.get("/openapi.json", () => json(200, description, { "cache-control": CACHE.revalidate }));
  app.get("/schema/:name", (request) => {
    const schema = schemas.get(request.req.param("name"));
    if (!schema) throw notFound(`The schemas are ${[...schemas.keys()].join(", ")}.`);
    return json(200, schema, { "cache-control": CACHE.revalidate });
  });
  return app;
}
