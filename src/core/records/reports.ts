// Reading a record's report as a service sends it, whichever kind of record it is about.
import type { Reason } from "./format.js";

interface AnyReport {
  verdict: string;
  refusals?: Reason[];
  findings?: Reason[];
  step?: string;
  why?: string;
}

export const refusalsIn = ({ refusals, step, why = "" }: AnyReport): Reason[] =>
  refusals ?? (step ? [{ code: step, why }] : []);

export const findingsIn = ({ findings = [] }: AnyReport): Reason[] => findings;

export const passes = ({ verdict }: AnyReport): boolean => verdict === "accepted" || verdict === "valid";
