import canonicalize from "canonicalize";

/** RFC 8785, the canonical form of receipts and filing notes. Agreements have their own. */
export const jcs = (value: object): string => canonicalize(value) ?? "";
