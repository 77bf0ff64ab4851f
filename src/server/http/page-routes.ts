import { readFile } from "node:fs/promises";
import type { StatusDocument } from "../../core/api/documents.js";
import { HEX_32_BYTES } from "../../core/base/encoding.js";
import { type Page, render } from "../../core/report/html/layout.js";
import { packageFile } from "../../disk/package-files.js";
import { apiPage } from "../web/api.js";
import { errorPage, homePage, recordsPage } from "../web/home.js";
import { parkedPage, recordPage } from "../web/record.js";
import { verifyPage } from "../web/verify.js";
import { type App, answer, CACHE, type HeaderMap, type HttpError, notFound } from "./answers.js";
import type { Context } from "./context.js";
import { listPublic } from "./listing.js";
import { anchoringOf } from "./status.js";

const VERIFIER_SCRIPT = packageFile("dist/verify.js");
const ROWS_ON_HOME = 8;

const rootOf = ({ publicUrl }: Context) => new URL(publicUrl).pathname.replace(/\/$/, "");

async function pageAnswer(
  page: Page,
  root: string | undefined,
  status = 200,
  headers: HeaderMap = {},
): Promise<Response> {
  const { text, policy } = await render(page, root);
  return answer(status, "text/html; charset=utf-8", text, {
    "content-security-policy": policy,
    "referrer-policy": "no-referrer",
    vary: "Accept",
    ...headers,
  });
}

export function errorPageAnswer(
  context: Context,
  { status, code, message, headers }: HttpError,
): Promise<Response> {
  return pageAnswer(errorPage(rootOf(context), status, code, message), rootOf(context), status, headers);
}

export async function recordPageAnswer(context: Context, status: StatusDocument): Promise<Response> {
  const root = rootOf(context);
  // Anyone who knows its address can read an unlisted record, so search engines must not list it.
  const headers = { "x-robots-tag": "noindex" };
  if (!status.filed_at) return pageAnswer(parkedPage(root, status), root, 200, headers);
  const batch = status.log ? await context.store.batches.bySize(status.log.size) : undefined;
  const { log_key: logKey, network } = context.description;
  const page = recordPage({
    root,
    status,
    filedAt: status.filed_at,
    sealedAt: batch?.sealedAt,
    logKey,
    isSimulated: network !== "mainnet",
  });
  return pageAnswer(page, root, 200, headers);
}

export function pageRoutes(app: App, context: Context): void {
  const { store } = context;
  const root = rootOf(context);
  const cached = { "cache-control": CACHE.revalidate };

  app.get("/", async () => {
    const [batches, listing] = await Promise.all([
      store.batches.latest(ROWS_ON_HOME),
      listPublic(context, {}, ROWS_ON_HOME),
    ]);
    const rows = batches.map((batch) => ({ ...batch, ...anchoringOf(batch) }));
    return pageAnswer(homePage(root, context.description, rows, listing), root);
  });

  app.get("/records", async (request) => {
    const query = (request.req.query("q") ?? "").trim().toLowerCase();
    if (!HEX_32_BYTES.test(query)) {
      return pageAnswer(
        recordsPage(
          root,
          query,
          await listPublic(context, { domain: query, cursor: request.req.query("cursor") }),
        ),
        root,
      );
    }
    const found = (await store.filings.placementOf(query)) ?? (await store.parking.byAddress(query));
    if (!found) throw notFound("No record with this address is on file.");
    return request.redirect(`${root}/${found.kind}/${query}`);
  });

  const reference = apiPage(root);
  app.get("/api", () => pageAnswer(reference, root, 200, cached));
  app.get("/verify", async () =>
    pageAnswer(verifyPage(await readFile(VERIFIER_SCRIPT, "utf8"), root), root, 200, cached),
  );
  app.get("/verify.html", async () =>
    pageAnswer(verifyPage(await readFile(VERIFIER_SCRIPT, "utf8")), undefined, 200, cached),
  );
}
