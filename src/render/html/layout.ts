import { html, raw } from "hono/html";
import { printable } from "../../core/base/display.js";
import { toBase64, toUtf8 } from "../../core/base/encoding.js";
import { sha256 } from "../../core/base/platform.js";
import { STYLE } from "./style.js";
import type { Html } from "./text.js";

export interface Page {
  title: string;
  body: Html;
  script?: string;
  isWide?: boolean;
}

const allowing = (inline: string) => `'sha256-${toBase64(sha256(toUtf8(inline)))}'`;
const STYLE_SOURCE = allowing(STYLE);

/**
 * The page, and a policy under which only its own style and script run and no request can be made.
 * `root` is the path at which the service is mounted. Without one, the page has no links to other pages.
 */
export async function render(
  { title, body, script, isWide }: Page,
  root?: string,
): Promise<{ text: string; policy: string }> {
  const scripting = script ? `script-src ${allowing(script)}; form-action 'none'` : "form-action 'self'";
  const policy = `default-src 'none'; style-src ${STYLE_SOURCE}; img-src data:; base-uri 'none'; ${scripting}`;
  const header =
    root === undefined
      ? html`<span class="brand">Chirograph</span>`
      : html`<a class="brand" href="${root}/">Chirograph</a>
        <nav aria-label="Site"><a href="${root}/records">Records</a><a href="${root}/verify">Verify</a><a href="${root}/api">API</a></nav>`;
  const page = await html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
<title>${printable(title)} · Chirograph</title>
<link rel="icon" href="data:,">
<style>${raw(STYLE)}</style>
</head>
<body class="${isWide ? "wide" : ""}">
<header>${header}</header>
<main>${body}</main>
<footer>Chirograph checks signatures and dates records. It does not judge terms, hold funds or charge by outcome.</footer>
${script && html`<script type="module">${raw(script)}</script>`}
</body>
</html>
`;
  return { text: page.toString(), policy: `${policy}; frame-ancestors 'none'` };
}
