import * as v from "valibot";
import { AnyString, Base64Of32Bytes, Count, listOf, matching, oneOf, openObject } from "../base/shape.js";
import { HEADER_HEX, NETWORKS } from "../ots/block-header.js";

export const BUNDLE_SCHEMA = "chirograph-bundle-v1";

// Hashing would turn a lone surrogate into U+FFFD, so that two texts had one hash.
const HashedText = v.pipe(
  AnyString,
  v.check((text) => text.isWellFormed(), "holds a lone surrogate"),
);

export const BundleShape = openObject({
  schema: oneOf(BUNDLE_SCHEMA),
  record: HashedText,
  note: HashedText,
  log: openObject({
    index: Count,
    checkpoint: AnyString,
    inclusion: listOf(Base64Of32Bytes),
    key: AnyString,
  }),
  ots: v.nullable(AnyString),
  bitcoin: v.nullable(
    openObject({
      network: oneOf(...NETWORKS),
      height: Count,
      header: matching(HEADER_HEX, "80 bytes in lower-case hex"),
    }),
  ),
});

/** All that an auditor needs, in one file. */
export type Bundle = v.InferOutput<typeof BundleShape>;

export const writeBundle = (bundle: Bundle): string => `${JSON.stringify(bundle, null, 2)}\n`;
