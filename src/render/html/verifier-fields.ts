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
  "measurer-key": "Measurer keys",
} as const;

export type FieldId = keyof typeof FIELD_LABELS;
export const FIELD_IDS = Object.keys(FIELD_LABELS) as FieldId[];

/** The pickers for the auditor's own copies of files, each under the name of its option. */
export const HELD_LABELS = {
  conduct: "Add conduct records",
  card: "Add agent cards",
  terms: "Add terms documents",
  file: "Add delivered files",
} as const;

export type HeldOption = keyof typeof HELD_LABELS;
export const HELD_OPTIONS = Object.keys(HELD_LABELS) as HeldOption[];
