import type { HealthDocument } from "../../core/api/documents.js";
import { reasonNotReady } from "../health-monitor.js";
import { Failure, notFound, unavailable } from "../intake/failure.js";
import { type App, answer, json } from "./answers.js";
import type { Context } from "./context.js";
import { METRICS_TYPE } from "./metrics.js";

export function healthRoutes(app: App, { health, scrapeMetrics }: Context): void {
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
