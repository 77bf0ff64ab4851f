import { Piscina } from "piscina";
import { messageOf } from "../core/base/display.js";

/** A task's objects die young, so a small nursery costs no time, and saves tens of megabytes for each thread. */
const YOUNG_HEAP_MB = 12;
/** More than one, so that a thread never waits for its next message. */
const MESSAGES_PER_THREAD = 4;

interface PoolOptions<Task, Result> {
  /** A built module whose default export comes from `serveTasks`. */
  file: string;
  /** The number of threads. With 0, every task is done by `runHere`. */
  size: number;
  /** Gives the same result on the calling thread. It also does the tasks of a thread that died or did not load. */
  runHere(task: Task): Promise<Result>;
  /** Copied once to each thread, which gets it from `threadData`. */
  data?: unknown;
  /** A message costs about as much as a small task, so tasks that arrive together share one. 16 by default. */
  tasksPerMessage?: number;
  onFailure?(why: string): void;
  /** The pause before threads that did not load are started again. */
  restartSeconds?: number;
}

/** Runs pure tasks on other threads. No task is lost with a thread, and an idle pool never keeps a process running. */
export class ThreadPool<Task, Result> {
  /** Why the threads do not load. Tasks are still done, but more slowly. */
  problem: string | undefined;
  #threads: Piscina<Task[], (Result | undefined)[]> | undefined;
  #restart: NodeJS.Timeout | undefined;
  readonly #unsent: { task: Task; resolve(result: Result | Promise<Result>): void }[] = [];
  readonly #tasksPerMessage: number;

  constructor(private readonly options: PoolOptions<Task, Result>) {
    this.#tasksPerMessage = options.tasksPerMessage ?? 16;
    if (options.size > 0) this.#start();
  }

  run(task: Task): Promise<Result> {
    return new Promise((resolve) => {
      const count = this.#unsent.push({ task, resolve });
      if (count === this.#tasksPerMessage) void this.#send();
      else if (count === 1) setImmediate(() => this.#send());
    });
  }

  /** Gives the results in the tasks' order, and takes only enough tasks ahead to keep the threads busy. */
  async *map(tasks: Iterable<Task> | AsyncIterable<Task>): AsyncGenerator<Result> {
    const ahead = Math.max(1, this.options.size * MESSAGES_PER_THREAD) * this.#tasksPerMessage;
    const started: Promise<Result>[] = [];
    for await (const task of tasks) {
      const result = this.run(task);
      // A failure is thrown when its turn comes, and not as an unhandled one before that.
      result.catch(() => {});
      if (started.push(result) >= ahead) yield* started.splice(0, this.#tasksPerMessage);
    }
    yield* started;
  }

  /** Ends the threads. Their tasks, and any later ones, are done on the calling thread. */
  async close(): Promise<void> {
    const threads = this.#threads;
    this.#threads = undefined;
    clearTimeout(this.#restart);
    await threads?.destroy();
  }

  async #send(): Promise<void> {
    const calls = this.#unsent.splice(0);
    if (calls.length === 0) return;
    const threads = this.problem ? undefined : this.#threads;
    const results = await threads?.run(calls.map(({ task }) => task)).catch((error) => {
      // Piscina replaces a thread that has died.
      if (threads === this.#threads) this.options.onFailure?.(messageOf(error));
    });
    // A task that threw there is done again here, so that its caller gets the real error.
    for (const [i, { task, resolve }] of calls.entries()) resolve(results?.[i] ?? this.#runHere(task));
  }

  #runHere = async (task: Task): Promise<Result> => this.options.runHere(task);

  #start(): void {
    const { file, size, data, onFailure, restartSeconds = 10 } = this.options;
    const threads = new Piscina<Task[], (Result | undefined)[]>({
      filename: file,
      minThreads: size,
      maxThreads: size,
      concurrentTasksPerWorker: MESSAGES_PER_THREAD,
      // A thread that waits with Atomics cannot finish the asynchronous tasks that it already has.
      atomics: "disabled",
      recordTiming: false,
      workerData: data,
      execArgv: [],
      resourceLimits: { maxYoungGenerationSizeMb: YOUNG_HEAP_MB },
    });
    this.#threads = threads;
    // Only the error of an idle thread comes this way, and that loses no task.
    threads.on("error", () => {});
    threads.run([]).then(
      () => {
        this.problem = undefined;
      },
      (error) => {
        if (threads !== this.#threads) return;
        void this.close();
        this.problem = messageOf(error);
        onFailure?.(this.problem);
        this.#restart = setTimeout(() => this.#start(), restartSeconds * 1000).unref();
      },
    );
  }
}

/** Makes the default export of a pool's module. A result must not be null or undefined. */
export const serveTasks =
  <Task, Result>(run: (task: Task) => Promise<Result>) =>
  (tasks: Task[]): Promise<(Result | undefined)[]> =>
    Promise.all(tasks.map((task) => run(task).catch(() => undefined)));

/** On a pool's thread, the pool's `data`. */
export const threadData = <Data>(): Data => Piscina.workerData;
