import { encodeTile, parseTilePath, tileAt } from "../../core/log/tiles.js";
import { EMPTY_ROOT } from "../../core/log/tree.js";
import { type App, answer, CACHE, notFound } from "./answers.js";
import type { Context } from "./context.js";

export const PLAIN_TEXT = "text/plain; charset=utf-8";

export function logRoutes(app: App, { store, sealer }: Context): void {
  app.get("/log/key", () =>
    answer(200, PLAIN_TEXT, `${sealer.key.text}\n`, { "cache-control": CACHE.revalidate }),
  );

  app.get("/log/checkpoint", async () => {
    // The empty tree has only one root, so signing it commits the log to nothing.
    const checkpoint =
      (await store.checkpoints.latest())?.text ?? (await sealer.sign({ size: 0, root: EMPTY_ROOT }));
    return answer(200, PLAIN_TEXT, checkpoint, { "cache-control": CACHE.revalidate });
  });

  app.get("/log/tile/*", async (request) => {
    const tile = parseTilePath(request.req.path.slice("/log/".length));
    if (!tile || tile.width > tileAt(tile.level, tile.index, (await store.log.progress()).sealed).width)
      throw notFound("The log has no such tile.");
    return answer(200, "application/octet-stream", encodeTile(tile, await store.log.tile(tile)), {
      "cache-control": CACHE.forever,
    });
  });
}
