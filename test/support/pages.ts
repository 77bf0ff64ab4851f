// Reading a page without a browser.
const ENTITIES = { "#39": "'", quot: '"', lt: "<", gt: ">", amp: "&" };
export const unescaped = (markup) => markup.replace(/&(#39|quot|lt|gt|amp);/g, (_, name) => ENTITIES[name]);

/** What the main part of a page says, on one line. */
export const textOf = (markup) =>
  unescaped(
    (/<main>(.*)<\/main>/s.exec(markup)?.[1] ?? "")
      .replace(/<\/?(bdi|mark|time|code|a)\b[^>]*>/g, "")
      .replace(/<[^>]*>/g, " ")
      .replace(/\s+/g, " "),
  );

/** Asks for a page as a browser does, and follows redirects. */
export async function visit(url) {
  const response = await fetch(url, { headers: { accept: "text/html" } });
  const markup = await response.text();
  return {
    url: response.url,
    status: response.status,
    headers: response.headers,
    markup,
    text: textOf(markup),
  };
}
