import * as v from "valibot";
import { matching } from "../core/base/shape.js";

function numberFrom(pattern: RegExp, kind: string, least: number, most: number) {
  const must = `${kind} from ${least} to ${most}`;
  return v.pipe(
    matching(pattern, must),
    v.transform(Number),
    v.minValue(least, `must be ${must}`),
    v.maxValue(most, `must be ${must}`),
  );
}
export const wholeNumber = (most: number) => numberFrom(/^\d+$/, "a whole number", 0, most);
export const seconds = (least: number) => numberFrom(/^\d*\.?\d+$/, "a number of seconds", least, 604_800);
