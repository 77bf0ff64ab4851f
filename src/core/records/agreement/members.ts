import * as v from "valibot";
import type { JsonObject } from "../../base/json-value.js";
import type { RefusalCode, Remarks } from "./remarks.js";

/** What every rule is given. A record with an unknown schema is read under v1. */
export interface Scope {
  record: JsonObject;
  isV1: boolean;
  remarks: Remarks;
}

/** One member of an object: its shape, the code that refuses it, and what it must be, in words. */
export interface Member<S extends v.GenericSchema = v.GenericSchema> {
  code: RefusalCode;
  shape: S;
  must: string;
}

export type Members = Record<string, Member>;

export const member = <S extends v.GenericSchema>(code: RefusalCode, shape: S, must: string): Member<S> => ({
  code,
  shape,
  must,
});

/** The member's shape with its words as the message, for an object that is refused at its first fault. */
export const shapeOf = <S extends v.GenericSchema>({ shape, must }: Member<S>) =>
  v.message(shape, `must be ${must}`);

/** The members that fit their shapes. Rules skip a comparison whose operand is undefined. */
export type WellFormed<M extends Members> = { [Name in keyof M]?: v.InferOutput<M[Name]["shape"]> };

/** Refuses each member that does not fit, rather than the first, and returns the rest typed. */
export function readMembers<M extends Members>(
  members: M,
  object: JsonObject,
  pointer: string,
  remarks: Remarks,
): WellFormed<M> {
  const read: Record<string, unknown> = {};
  for (const name in members) {
    const { code, shape, must } = members[name] as Member;
    const result = v.safeParse(shape, object[name]);
    if (result.success) {
      read[name] = result.output;
    } else {
      const verb = object[name] === undefined ? "is missing; it must be" : "must be";
      remarks.refuse(code, `${pointer}/${name}`, `${pointer}/${name} ${verb} ${must}.`);
    }
  }
  return read as WellFormed<M>;
}
