import type { Logger } from "pino";
import type { ServiceDocument } from "../../core/api/documents.js";
import type { HealthMonitor } from "../health-monitor.js";
import type { Capacity } from "../intake/capacity.js";
import type { Reader } from "../intake/reader.js";
import type { ServiceRecorder } from "../intake/recorder.js";
import type { Site } from "../intake/status.js";
import type { Sealer } from "../jobs/sealer.js";
import type { Request } from "./answers.js";
import type { Metrics } from "./metrics.js";

/** What the routes work with. */
export interface Context extends Site {
  /** The log's key can be replaced while the service runs, so this is asked for each time. */
  describe(): Promise<ServiceDocument>;
  /** The service, as the sender of this request may use it. */
  recorderFor(request: Request): ServiceRecorder;
  reader: Reader;
  reads: Capacity;
  sealer: Sealer;
  metrics: Metrics;
  health: HealthMonitor;
  /** Undefined where /metrics is not served. */
  scrapeMetrics?: () => Promise<string>;
  logger: Logger;
}
