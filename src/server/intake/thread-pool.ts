import { parentPort, Worker } from "node:worker_threads";
import { messageOf } from "../../core/base/display.js";

/** A thread first sends this, and then one list of results for each list of tasks, in order. */
const LOADED = "loaded";

/** Small, so that a thread works on some tasks while more are being read. */
const TASKS_PER_MESSAGE = 16;
/** A task's objects die young, so a small nursery costs no time, and saves tens of megabytes for each thread. */
const YOUNG_HEAP_MB = 12;
const RESTART_MS = 500;
const MAX_RESTART_MS = 60_000;

interface Call<Task, Result> {
  task: Task;
  resolve(result: Result | Promise<Result>): void;
}

interface Thread<Task, Result> {
  worker: Worker;
  /** Sent, and not answered yet. */
  calls: Call<Task, Result>[];
}

export interface PoolOptions<Task, Result> {
  file: string;
  size: number;
  /** Gives the same result on the calling thread. It does the tasks of a thread that has died or does not load. */
  runHere(task: Task): Promise<Result>;
  onFailure?(why: string): void;
}

/** Runs tasks on other threads. A thread that fails is replaced, and no task is lost with it. */
export class ThreadPool<Task, Result> {
  readonly #threads = new Set<Thread<Task, Result>>();
  readonly #workers = new Set<Worker>();
  #isClosed = false;
  readonly #unsent: Call<Task, Result>[] = [];
  /** Why the latest thread did not load. Tasks are still done, but more slowly. */
  problem: string | undefined;

  constructor(private readonly options: PoolOptions<Task, Result>) {
    for (let i = 0; i < options.size; i++) this.#start(0);
  }

  run(task: Task): Promise<Result> {
    return new Promise((resolve) => {
      const count = this.#unsent.push({ task, resolve });
      if (count === TASKS_PER_MESSAGE) this.#send();
      else if (count === 1) setImmediate(() => this.#send());
    });
  }

  /** Ends the threads. Their tasks, and any later ones, are done on the calling thread. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all([...this.#workers].map((worker) => worker.terminate()));
  }

  #send(): void {
    const calls = this.#unsent.splice(0);
    if (calls.length === 0) return;
    const [thread] = [...this.#threads].sort((a, b) => a.calls.length - b.calls.length);
    if (!thread) {
      this.#runHere(calls);
      return;
    }
    thread.calls.push(...calls);
    thread.worker.ref();
    thread.worker.postMessage(calls.map(({ task }) => task));
  }

  #runHere(calls: Call<Task, Result>[]): void {
    for (const { task, resolve } of calls) resolve(this.options.runHere(task));
  }

  #start(failedLoads: number): void {
    if (this.#isClosed) return;
    const worker = new Worker(this.options.file, {
      execArgv: [],
      resourceLimits: { maxYoungGenerationSizeMb: YOUNG_HEAP_MB },
    });
    const thread: Thread<Task, Result> = { worker, calls: [] };
    this.#workers.add(worker);
    let hasLoaded = false;
    let cause: string | undefined;
    // After a failure to load, a thread gets tasks only once it has loaded.
    if (failedLoads === 0) this.#threads.add(thread);

    worker.on("message", (message: (Result | undefined)[] | typeof LOADED) => {
      if (message === LOADED) {
        hasLoaded = true;
        this.problem = undefined;
        this.#threads.add(thread);
      } else {
        // A task that threw there is done again here, so that its caller gets the real error.
        for (const [i, { task, resolve }] of thread.calls.splice(0, message.length).entries())
          resolve(message[i] ?? this.options.runHere(task));
      }
      if (thread.calls.length === 0 && !this.#isClosed) worker.unref();
    });
    worker.on("error", (error) => {
      cause = messageOf(error);
    });
    worker.on("exit", (status) => {
      this.#workers.delete(worker);
      this.#threads.delete(thread);
      this.#runHere(thread.calls.splice(0));
      if (this.#isClosed) return;
      const why = cause ?? `it ended with status ${status}`;
      if (!hasLoaded) this.problem = why;
      this.options.onFailure?.(why);
      const failures = hasLoaded ? 0 : failedLoads + 1;
      setTimeout(() => this.#start(failures), Math.min(RESTART_MS * 2 ** failures, MAX_RESTART_MS)).unref();
    });
    worker.unref();
  }
}

/** What a pool's thread calls, once. */
export function serveTasks<Task, Result>(run: (task: Task) => Promise<Result>): void {
  let answered: Promise<unknown> = Promise.resolve();
  parentPort?.on("message", (tasks: Task[]) => {
    answered = answered.then(async () => {
      parentPort?.postMessage(await Promise.all(tasks.map((task) => run(task).catch(() => undefined))));
    });
  });
  parentPort?.postMessage(LOADED);
}
