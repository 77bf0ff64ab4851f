/** A repeat is ignored: npm passes on the signal that a terminal has already sent to the whole group. */
export const untilSignalled = (): Promise<void> =>
  new Promise((resolve) => {
    process.on("SIGTERM", resolve).on("SIGINT", resolve);
  });
