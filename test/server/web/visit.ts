/** Asks for a page as a browser does, and follows redirects. `text` is what its main part says. */
export async function visit(url) {
  const response = await fetch(url, { headers: { accept: "text/html" } });
  const markup = await response.text();
  const text = (/<main>(.*)<\/main>/s.exec(markup)?.[1] ?? "")
    .replace(/<\/?(bdi|mark|time|code|a)\b[^>]*>/g, "")
    .replace(/<[^>]*>/g, " ")
    .replace(/\s+/g, " ")
    .replaceAll("&#39;", "'")
    .replaceAll("&quot;", '"');
  return { url: response.url, status: response.status, headers: response.headers, markup, text };
}
