import type { JsonObject } from "../../../base/json-value.js";
import type { Remarks } from "../remarks.js";

/** What every rule is given. A record with an unknown schema is read under v1. */
export interface Scope {
  record: JsonObject;
  isV1: boolean;
  remarks: Remarks;
}
