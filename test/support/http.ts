export async function call(url, init = {}) {
  const response = await fetch(url, { redirect: "manual", ...init });
  const bytes = Buffer.from(await response.arrayBuffer());
  const isJson = response.headers.get("content-type") === "application/json" && bytes.length > 0;
  return {
    status: response.status,
    headers: response.headers,
    bytes,
    text: bytes.toString(),
    json: isJson ? JSON.parse(bytes.toString()) : undefined,
  };
}

export const callsTo = (url) => ({
  get: (path, headers = {}) => call(url + path, { headers }),
  post: (body, path = "/agreement", headers = {}) => call(url + path, { method: "POST", body, headers }),
});

export function tally(values) {
  const counts = {};
  for (const value of values) counts[value] = (counts[value] ?? 0) + 1;
  return counts;
}
