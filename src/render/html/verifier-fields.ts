/** The verifier page's fields, by id. The form is labelled from this table, and the page's messages name fields by it. */
export const FIELD_LABELS = {
  text: "Or paste the JSON",
  "log-key": "Log keys",
  policy: "Witness policy",
  "block-height": "Block height",
  "block-hash": "Block hash",
  blocks: "More blocks",
  "block-header": "Block headers",
  keys: "Keys",
  "keys-origin": "Where the keys came from",
} as const;

export type FieldId = keyof typeof FIELD_LABELS;
export const FIELD_IDS = Object.keys(FIELD_LABELS) as FieldId[];
