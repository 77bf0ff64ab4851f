import { MEASURING, startDealWorld } from "../deal-world.js";

/** A world whose service records and measures as records.example, and answers on that domain. */
export const startMeasuringWorld = () => startDealWorld(MEASURING);
