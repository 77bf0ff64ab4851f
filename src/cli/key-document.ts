// The document that is kept beside a private key. After `key rotate`, it holds the key's handovers.

import { statSync } from "node:fs";
import { readShape } from "../core/base/shape.js";
import { KeyDocumentShape } from "../core/records/agreement/key-set.js";
import type { Output } from "../disk/output.js";
import { readInput } from "./input.js";

export const documentBeside = (keyFile: string): string =>
  `${keyFile === "-" ? "agreement-key" : keyFile.replace(/\.(pem|key)$/, "")}.json`;

function documentOf(publicKey: string, content: Uint8Array) {
  const { value } = readShape(KeyDocumentShape, content);
  return value?.public_key_ed25519_b64 === publicKey ? value : undefined;
}

export const earlierDocumentOf = (publicKey: string): Output => ({
  replaces: { what: "this key's document", recognises: (content) => Boolean(documentOf(publicKey, content)) },
});

export async function successionBeside(keyFile: string, publicKey: string): Promise<unknown> {
  const file = documentBeside(keyFile);
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return undefined;
  return documentOf(publicKey, await readInput(file))?.succession;
}
