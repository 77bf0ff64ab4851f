import type { Logger } from "pino";
import type { HealthMonitor } from "../health-monitor.js";
import type { Capacity } from "../intake/capacity.js";
import type { Catalogue } from "../intake/catalogue.js";
import type { ServiceRecorder } from "../intake/recorder.js";
import type { Request } from "./answers.js";
import type { Metrics } from "./metrics.js";

/** What the routes work with. The store is not among it, so no route can go round the read rules. */
export interface Context {
  publicUrl: string;
  /** The service, as the sender of this request may use it. */
  recorderFor(request: Request): ServiceRecorder;
  catalogue: Catalogue;
  reads: Capacity;
  metrics: Metrics;
  health: HealthMonitor;
  /** Undefined where /metrics is not served. */
  scrapeMetrics?: () => Promise<string>;
  logger: Logger;
}
