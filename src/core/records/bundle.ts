import * as v from "valibot";
import { inAscii, type JsonReading } from "../base/json.js";
import { AnyString, Base64Of32Bytes, Count, listOf, matching, oneOf, openObject } from "../base/shape.js";
import { HEADER_HEX, NETWORKS } from "../ots/block-header.js";
import { recognisedFormat, startOfText } from "./kinds.js";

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
  /** A later checkpoint that covers the entry, with witnesses' cosignatures. */
  witnessed: v.nullish(openObject({ checkpoint: AnyString, inclusion: listOf(Base64Of32Bytes) })),
  /** The files that the record pins: from each one's SHA-256 to its bytes in Base64. */
  pinned: v.nullish(v.record(AnyString, AnyString, "must be an object")),
});

/** All that an auditor needs, in one file. */
export type Bundle = v.InferOutput<typeof BundleShape>;

export const DEAL_SCHEMA = "chirograph-deal-v1";

/** The agreement's bundle, then those of its amendments and statements in the log's order. */
export const DealFileShape = openObject({
  schema: oneOf(DEAL_SCHEMA),
  bundles: v.pipe(listOf(BundleShape), v.nonEmpty("must hold the agreement's bundle")),
});

export const writeDealFile = (bundles: readonly Bundle[]): string =>
  writeEvidence({ schema: DEAL_SCHEMA, bundles });

/** In ASCII, with JSON escapes for the rest, so that evidence survives a tool that changes the code page. */
const writeEvidence = (evidence: object): string => `${inAscii(JSON.stringify(evidence, null, 2))}\n`;

export const writeBundle: (bundle: Bundle) => string = writeEvidence;

/** True for a damaged bundle too, so that it goes to the verifier that can best say what is wrong. */
export function isBundle(reading: JsonReading): boolean {
  const { value } = reading;
  if (!value) return startOfText(reading).includes(`"${BUNDLE_SCHEMA}"`);
  return (
    value.schema === BUNDLE_SCHEMA || ("record" in value && "note" in value && !recognisedFormat(reading))
  );
}
