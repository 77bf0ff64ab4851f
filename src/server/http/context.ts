import type { Logger } from "pino";
import type { ServiceDocument } from "../../core/api/documents.js";
import type { Intake } from "../intake/intake.js";
import type { Sealer } from "../jobs/seal.js";
import type { Store } from "../store/store.js";
import type { Clients } from "./clients.js";
import type { Metrics } from "./metrics.js";

/** What the routes work with. */
export interface Context {
  publicUrl: string;
  retrySeconds: number;
  description: ServiceDocument;
  store: Store;
  intake: Intake;
  sealer: Sealer;
  clients: Clients;
  metrics: Metrics;
  /** Undefined if there is no Redis. */
  isRedisUp?: () => boolean;
  /** Why a thread that checks records is missing. Records are still checked, but more slowly. */
  threadProblem(): string | undefined;
  logger: Logger;
}
