import { randomUUID } from "node:crypto";
import { call } from "./http.js";

/** A new URL on one of the sandbox's hosts, which keeps what it is sent. Set `answer` to make it fail. */
export function receiverOn({ keyHost }, host) {
  const receiver = {
    url: `https://${host}/hooks/${randomUUID()}`,
    received: [],
    events: () => receiver.received.map(({ body }) => JSON.parse(body)),
    answer: (response) => response.writeHead(204).end(),
  };
  keyHost.routes.set(receiver.url, ({ headers }, response, body) => {
    receiver.received.push({ headers, body: body.toString() });
    receiver.answer(response);
  });
  return receiver;
}

export const subscribe = (recordUrl, url, headers = {}) =>
  call(`${recordUrl}/subscriptions`, { method: "POST", body: JSON.stringify({ url }), headers });
