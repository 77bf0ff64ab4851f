import { encodeTile, parseTilePath, tileAt } from "../../core/log/tiles.js";
import { type App, answer, CACHE, json, notFound } from "./answers.js";
import type { Context } from "./context.js";

export const PLAIN_TEXT = "text/plain; charset=utf-8";

export function logRoutes(app: App, { store, sealer }: Context): void {
  const changing = { "cache-control": CACHE.revalidate };
  const text = (body: string) => answer(200, PLAIN_TEXT, body, changing);

  app.get("/log/key", async () => text(`${(await store.keys.current()).text}\n`));
  app.get("/log/keys", async () => json(200, await store.keys.document(), changing));
  app.get("/log/checkpoint", async () =>
    text((await store.cosignatures.newest()) ?? (await sealer.signEmptyLog())),
  );

  app.get("/log/witnessed", async () => {
    const checkpoint = await store.cosignatures.newestWithQuorum();
    if (!checkpoint) throw notFound("No checkpoint of this log has been cosigned by a quorum of witnesses.");
    return text(checkpoint);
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
