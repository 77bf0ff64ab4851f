// Under `chirograph sandbox`, a party tells the sandbox what a real one would set up in DNS and its web server.
import { download } from "../../net/download.js";
import { Unreachable } from "../../net/unreachable.js";
import { documentsOf } from "./own-profile.js";
import type { Profile } from "./profile.js";

/** Sends the domain's requests to a local port, if there is one. Its documents stay served after the party exits. */
export async function joinSandbox(sandboxUrl: string, profile: Profile, port?: number): Promise<void> {
  const put = async (path: string, body: string | Uint8Array) => {
    const url = `${sandboxUrl}/${profile.domain}${path}`;
    const reply = await download(url, { method: "PUT", body, limit: 4096 }).catch((error) => {
      throw new Unreachable(
        `CHIROGRAPH_SANDBOX is set, but no sandbox answers there (${error.message}). Start \`chirograph sandbox\` and use the settings that it prints.`,
      );
    });
    if (reply.status !== 204)
      throw new Unreachable(`The sandbox answered ${reply.status}: ${Buffer.from(reply.body)}`);
  };
  if (port !== undefined) await put("", String(port));
  await Promise.all(Object.entries(documentsOf(profile)).map(([path, bytes]) => put(path, bytes)));
}
