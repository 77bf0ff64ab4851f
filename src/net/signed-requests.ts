// How a party shows a service who it is: an HTTP message signature (RFC 9421) by its agreement key.
import { httpbis } from "http-message-signatures";
import { type Signer, usableKey } from "../core/base/ed25519.js";

/** The signature covers the whole URL, so it is good for one service and one page. */
const FIELDS = ["@method", "@target-uri"];
const PARAMETERS = ["created", "expires", "keyid"];

const SIGNATURE_SECONDS = { usual: 60, longest: 300, clockSkew: 30 };

/** The headers that sign a GET of `url`. `keyUrl` is where the signer's domain serves the key. */
export async function signGet(
  url: string,
  { signer, keyUrl }: { signer: Signer; keyUrl: string },
  now = Date.now(),
): Promise<Record<string, string>> {
  const key = {
    id: keyUrl,
    alg: "ed25519",
    sign: async (base: Buffer) => Buffer.from(await signer.sign(base)),
  };
  const paramValues = { created: new Date(now), expires: new Date(now + SIGNATURE_SECONDS.usual * 1000) };
  const config = { key, fields: FIELDS, params: [...PARAMETERS, "alg"], paramValues };
  return (await httpbis.signMessage(config, { method: "GET", url, headers: {} })).headers;
}

export interface SignatureHeaders {
  signature?: string;
  "signature-input"?: string;
}

interface RequestSignature {
  keyUrl: string;
  isBy(publicKey: string): Promise<boolean>;
}

/** Checks all but the signature itself, so that no key is fetched for a request that would fail anyway. Throws the reason. */
export async function readSignature(url: string, headers: SignatureHeaders): Promise<RequestSignature> {
  const found: RequestSignature[] = [];
  await httpbis.verifyMessage(
    {
      requiredFields: FIELDS,
      requiredParams: PARAMETERS,
      tolerance: SIGNATURE_SECONDS.clockSkew,
      keyLookup: async ({ keyid, created, expires }) => ({
        algs: ["ed25519"],
        async verify(base, signature) {
          if (!(Number(expires) - Number(created) / 1000 <= SIGNATURE_SECONDS.longest))
            throw new Error(`It must expire within ${SIGNATURE_SECONDS.longest} seconds of being created`);
          const isBy = async (key: string) =>
            signature.length === 64 && Boolean(await usableKey(key)?.verify(base, signature));
          found.push({ keyUrl: String(keyid), isBy });
          return true;
        },
      }),
    },
    {
      method: "GET",
      url,
      headers: { signature: headers.signature ?? "", "signature-input": headers["signature-input"] ?? "" },
    },
  );
  const [only, another] = found;
  if (!only || another)
    throw new Error("There must be exactly one, in the headers Signature and Signature-Input");
  return only;
}
