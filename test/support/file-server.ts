import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { serveOnLoopback } from "../../src/sandbox/loopback.js";

export async function serveFolder(folder) {
  const { port, close } = await serveOnLoopback(createServer(), ({ url }, response) =>
    readFile(join(folder, url)).then(
      (bytes) => response.end(bytes),
      () => response.writeHead(404).end(),
    ),
  );
  onTestFinished(close);
  return `http://127.0.0.1:${port}`;
}
