/**
 * The version of the rules. Reports give it as `verifier_version`, and filing notes as `rules`.
 * Raise it whenever a verdict could change. docs/record-format.md says which changes are allowed.
 */
export const VERIFIER_VERSION = "0.3.0";

const EARLIER_VERSIONS = ["0.1.0", "0.2.0"];

/** False for the rules of a later release, which may allow what ours refuse. */
export const knowsRules = (version: string): boolean =>
  [...EARLIER_VERSIONS, VERIFIER_VERSION].includes(version);
