const SHORTEST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 30 * 60_000;

/** The longer something has been awaited, the less often it is tried: a restart takes seconds, and a block hours. */
export const pauseAfter = (waitedMs: number): number =>
  Math.min(Math.max(waitedMs / 4, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS);
