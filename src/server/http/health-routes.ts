import type { HealthDocument } from "../../core/api/documents.js";
import { type App, answer, HttpError, json, retryAfter } from "./answers.js";
import type { Context } from "./context.js";

export function healthRoutes(app: App, context: Context): void {
  const { store, sealer, metrics, isRedisUp } = context;

  app.get("/healthz", () => json(200, { status: "ok" } satisfies HealthDocument));

  // Redis is reported but not required: filing works without it.
  app.get("/readyz", async () => {
    await store.log.key();
    const objection = await sealer.noted.objectionTo(store.log);
    if (objection) throw new HttpError(503, "sealing_halted", objection, retryAfter(60));
    return json(200, {
      status: "ok",
      redis: isRedisUp && (isRedisUp() ? "up" : "down"),
    } satisfies HealthDocument);
  });

  app.get("/metrics", async () => answer(200, metrics.contentType, await metrics.scrape(context)));
}
