// Runs on a thread of its own: verifies the files of an audit that it is handed.
import { closeSync, openSync, readSync } from "node:fs";
import { parentPort } from "node:worker_threads";
import { expose } from "comlink";
import nodeEndpoint from "comlink/dist/esm/node-adapter.mjs";
import type { Hints } from "../src/core/base/checks.js";
import { messageOf } from "../src/core/base/display.js";
import { MAX_JSON_BYTES, readJson } from "../src/core/base/json.js";
import { type AuditEntry, auditEntryOf, unopenedEntry } from "../src/render/audit.js";
import { fastSignatureCheck } from "../src/server/intake/signature-check.js";
import { documentOf } from "../src/verify/document.js";
import { inputsFrom, type PlainInputs } from "../src/verify/inputs.js";
import type { Online } from "../src/verify/online.js";
import { verifyFile } from "../src/verify/verify-file.js";

export interface Assignment {
  inputs: PlainInputs;
  hints: Hints;
  wantsDocuments: boolean;
  wantsPinnedFiles: boolean;
}

export interface VerifiedFile {
  entry: AuditEntry;
  /** As JSON text. */
  document?: string;
  pinnedFiles?: ReadonlyMap<string, Uint8Array>;
}

const buffer = Buffer.allocUnsafe(MAX_JSON_BYTES + 1);

/** Stops just past the largest size that the reader accepts. */
function readStart(path: string): Uint8Array {
  const file = openSync(path, "r");
  try {
    let length = 0;
    for (let read = 1; read > 0; length += read) read = readSync(file, buffer.subarray(length));
    return Buffer.from(buffer.subarray(0, length));
  } finally {
    closeSync(file);
  }
}

export class FileVerifier {
  readonly #inputs;

  constructor(
    private readonly assignment: Assignment,
    private readonly online?: Online,
  ) {
    this.#inputs = { ...inputsFrom(assignment.inputs), check: fastSignatureCheck };
  }

  verify(paths: string[]): Promise<VerifiedFile[]> {
    return Promise.all(paths.map((path) => this.#verifyOne(path)));
  }

  async #verifyOne(path: string): Promise<VerifiedFile> {
    const { hints, wantsDocuments, wantsPinnedFiles } = this.assignment;
    try {
      const frontEnd = { hints, online: this.online, isOneOfMany: true };
      const verification = await verifyFile(readJson(readStart(path)), this.#inputs, frontEnd);
      return {
        entry: auditEntryOf(path, verification),
        document: wantsDocuments ? JSON.stringify(documentOf(path, verification)) : undefined,
        pinnedFiles: wantsPinnedFiles ? verification.pinnedFiles : undefined,
      };
    } catch (error) {
      const entry = unopenedEntry(path, messageOf(error));
      return {
        entry,
        document: JSON.stringify({
          file: path,
          verdict: "unchecked",
          error: "could_not_check",
          why: entry.row.reason,
        }),
      };
    }
  }
}

if (parentPort) expose(FileVerifier, nodeEndpoint(parentPort));
