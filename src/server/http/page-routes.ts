import { readFile } from "node:fs/promises";
import type { StatusDocument } from "../../core/api/documents.js";
import { InputError } from "../../core/base/errors.js";
import { memoize } from "../../core/base/memoize.js";
import { KINDS } from "../../core/records/kinds.js";
import { otherSpelling, readAddress, readLookUp } from "../../core/records/look-up.js";
import { packageFile } from "../../disk/package-files.js";
import { type Page, render } from "../../render/html/layout.js";
import { badRequest, failureOf, notFound } from "../intake/failure.js";
import { apiPage } from "../web/api.js";
import { homePage } from "../web/home.js";
import { recordsPage, type Search } from "../web/listing.js";
import { errorPage, type Problem, parkedPage } from "../web/problems.js";
import { recordPage } from "../web/record.js";
import { verifyPage } from "../web/verify.js";
import { type App, answer, CACHE, type Context, type HeaderMap, type Request, unwrap } from "./context.js";

const VERIFIER_SCRIPT = packageFile("dist/verify.js");
const RECORD_PATH = new RegExp(`^/(?:${KINDS.join("|")})/([^/]+?)(\\.json|\\.json\\.ots|\\.bundle\\.json)?$`);

const rootOf = ({ publicUrl }: Context) => new URL(publicUrl).pathname.replace(/\/$/, "");
const describe = async (context: Context, request: Request) =>
  unwrap(await context.recorderFor(request).describe());
const isSimulating = async (context: Context, request: Request) =>
  (await describe(context, request)).network !== "mainnet";
const locate = async (context: Context, request: Request, hash: string) =>
  unwrap(await context.recorderFor(request).locate(hash));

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

const redirect = (status: number, location: string) => answer(status, "text/plain", location, { location });

/**
 * Where a record really is, if the request names it under the wrong kind or by another spelling of its hash.
 * A parked record has no files, so their paths lead to the page that says why.
 */
async function correctedPath(context: Context, request: Request): Promise<string | undefined> {
  const { path } = request.req;
  const [, name = "", ending = ""] = RECORD_PATH.exec(path) ?? [];
  const hash = readAddress(name);
  const found = hash && (await locate(context, request, hash));
  const corrected = found ? found.path + (found.isFiled ? ending : "") : path;
  return corrected === path ? undefined : corrected;
}

export async function errorPageAnswer(
  context: Context,
  problem: Problem & { headers: HeaderMap },
  request: Request,
): Promise<Response> {
  const root = rootOf(context);
  const show = (shown: Problem, headers: HeaderMap) =>
    pageAnswer(errorPage(root, shown, request.req.query("q")), root, shown.status, headers);
  try {
    const path = problem.code === "not_found" && (await correctedPath(context, request));
    return path ? redirect(302, root + path) : show(problem, problem.headers);
  } catch (error) {
    if (error instanceof InputError)
      return show({ status: 404, code: "bad_request", message: error.message }, {});
    const failure = failureOf(error, context.logger);
    return show(failure, { "retry-after": String(failure.retryAfterSeconds ?? 1) });
  }
}

export async function recordPageAnswer(
  context: Context,
  request: Request,
  status: StatusDocument,
): Promise<Response> {
  const root = rootOf(context);
  // Anyone who knows its address can read an unlisted record, so search engines must not list it.
  const headers = { "x-robots-tag": "noindex" };
  const { filed_at, bitcoin } = status;
  if (!filed_at) return pageAnswer(parkedPage(root, status), root, 200, headers);
  const view = await context.catalogue.recordView({ ...status, filed_at });
  const isSimulated = bitcoin ? bitcoin.network !== "mainnet" : await isSimulating(context, request);
  return pageAnswer(recordPage({ ...view, root, isSimulated }), root, 200, headers);
}

/** People search for a company's domain, while its agent may sign as a subdomain, or without the "www.". */
async function searchFor({ catalogue }: Context, domain: string): Promise<Omit<Search, "query">> {
  const hasRecords = async (name: string) =>
    (await catalogue.list({ domain: name }, 1)).agreements.length > 0;
  const base = domain.startsWith("www.") ? otherSpelling(domain) : domain;
  const family = await catalogue.subdomainsOf(base);
  if (await hasRecords(base)) family.unshift(base);
  const related = family.filter((name) => name !== domain);
  const [nearest, ...others] = related;
  return nearest && !(await hasRecords(domain))
    ? { domain: nearest, insteadOf: domain, seeAlso: others }
    : { domain, seeAlso: related };
}

async function lookUpAnswer(context: Context, request: Request): Promise<Response> {
  const query = request.req.query("q")?.trim() ?? "";
  const root = rootOf(context);
  const wanted = query === "" ? undefined : readLookUp(query);
  if (wanted && "address" in wanted) {
    const found = await locate(context, request, wanted.address);
    if (!found) throw notFound(`No record with the hash ${wanted.address} is on file.`);
    return redirect(302, root + found.path);
  }
  const search: Search = { query, ...(wanted && (await searchFor(context, wanted.domain))) };
  const listing = await context.catalogue.listingView({
    domain: search.domain,
    cursor: request.req.query("cursor"),
  });
  return pageAnswer(recordsPage(root, search, listing, await isSimulating(context, request)), root);
}

export function pageRoutes(app: App, context: Context): void {
  const root = rootOf(context);
  const cached = { "cache-control": CACHE.revalidate };

  // Exactly one slash must lead, or a browser would read the rest as another host.
  app.get("*", (request, next) => {
    const { pathname, search } = new URL(request.req.url);
    const trimmed = /^(\/[^/].*?)\/{1,8}$/.exec(pathname)?.[1];
    return trimmed ? Promise.resolve(redirect(308, root + trimmed + search)) : next();
  });

  app.get("/", async (request) => {
    const [view, { log_key: logKey, network }] = await Promise.all([
      context.catalogue.homeView(),
      describe(context, request),
    ]);
    return pageAnswer(homePage({ ...view, root, logKey, isSimulated: network !== "mainnet" }), root);
  });

  app.get("/records", (request) =>
    lookUpAnswer(context, request).catch((error) => {
      if (!(error instanceof InputError)) throw error;
      throw badRequest(error.message);
    }),
  );

  const reference = memoize(async () => apiPage(root, context.publicUrl));
  app.get("/api", async () => pageAnswer(await reference(), root, 200, cached));
  app.get("/verify", async () =>
    pageAnswer(verifyPage(await readFile(VERIFIER_SCRIPT, "utf8"), root), root, 200, cached),
  );
  app.get("/verify.html", async () =>
    pageAnswer(verifyPage(await readFile(VERIFIER_SCRIPT, "utf8")), undefined, 200, cached),
  );
}
