import { toUtf8 } from "../../core/base/encoding.js";
import { keyDocument } from "../../core/records/agreement/key-set.js";
import { PATHS, type Profile } from "./profile.js";
import { publishInSandbox } from "./web.js";

export const joinSandbox = (
  sandboxUrl: string,
  { domain, publicKey, card, conduct }: Profile,
  port?: number,
) =>
  publishInSandbox(
    `${sandboxUrl}/${domain}`,
    {
      [PATHS.key]: toUtf8(JSON.stringify(keyDocument(publicKey))),
      [PATHS.card]: card.bytes,
      [PATHS.conduct]: conduct.bytes,
    },
    port,
  );
