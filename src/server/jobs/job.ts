/** The database says what is due. Doing one id twice, or on two machines at once, is harmless. */
export interface Job {
  name: "retry" | "seal" | "stamp" | "upgrade" | "witness" | "deliver";
  concurrency: number;
  due(): Promise<string[]>;
  /** `stopping` asks a long job to end at its next safe point. */
  run(id: string, stopping?: AbortSignal): Promise<void>;
}

export const MAX_DUE = 256;

export const DAY_SECONDS = 24 * 60 * 60;
