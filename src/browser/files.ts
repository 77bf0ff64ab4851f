// Reading the files that the user chose. They are read anew for each check, so that no verdict is about an older copy.
import { InputError } from "../core/base/errors.js";
import { MAX_JSON_BYTES } from "../core/base/json.js";
import { looksLikeProof } from "../core/ots/codec.js";

export interface ChosenFile {
  /** With its path, if it came from a folder. */
  name: string;
  blob: Blob;
}

/** A file is hashed whole, in memory. */
const MAX_HASHED_BYTES = 256 * 1024 * 1024;
/** What a folder is searched for. Hidden files, such as the ._ copies that macOS makes, are left out. */
const WANTED_IN_FOLDER = /(^|\/)[^./][^/]*\.(json|ots)$/i;

/** By default, just past the largest size that the JSON reader accepts. */
export async function readStart({ blob }: ChosenFile, length = MAX_JSON_BYTES + 1): Promise<Uint8Array> {
  const buffer = await (blob.size > length ? blob.slice(0, length) : blob).arrayBuffer().catch(() => {
    throw new InputError(
      "unreadable_file",
      "It cannot be read. If it was changed or moved after you chose it, choose it again.",
    );
  });
  return new Uint8Array(buffer);
}

export async function readWhole(file: ChosenFile): Promise<Uint8Array> {
  if (file.blob.size <= MAX_HASHED_BYTES) return readStart(file, MAX_HASHED_BYTES);
  throw new InputError(
    "too_large",
    "It is over 256 MiB, which is too large for this page. Use the chirograph command.",
  );
}

/** Windows programs often save text as UTF-16, with a byte order mark. */
export async function readText(file: ChosenFile): Promise<string> {
  const bytes = await readStart(file);
  if (bytes.length > MAX_JSON_BYTES)
    throw new InputError("too_large", "It is too large to be the right file.");
  return new TextDecoder(bytes[0] === 0xff ? "utf-16le" : "utf-8").decode(bytes);
}

export const isProof = async (file: ChosenFile): Promise<boolean> =>
  /\.ots$/i.test(file.name) || readStart(file, 64).then(looksLikeProof, () => false);

/** Of a folder, the JSON files, the proofs, and the files that those proofs are named after. */
function wantedAmong(files: ChosenFile[]): ChosenFile[] {
  const names = new Set(files.map(({ name }) => name));
  return files
    .filter(
      ({ name }) =>
        WANTED_IN_FOLDER.test(name) || (names.has(`${name}.ots`) && WANTED_IN_FOLDER.test(`${name}.ots`)),
    )
    .sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
}

/** The picker is emptied, or choosing the same file again would not count as a change. */
export function takeFiles(picker: HTMLInputElement): ChosenFile[] {
  const files = [...(picker.files ?? [])].map((blob) => ({
    name: blob.webkitRelativePath || blob.name,
    blob,
  }));
  picker.value = "";
  return picker.webkitdirectory ? wantedAmong(files) : files;
}

const isFolder = (entry: FileSystemEntry | null): entry is FileSystemDirectoryEntry =>
  entry?.isDirectory === true;

async function filesUnder(entry: FileSystemEntry): Promise<ChosenFile[]> {
  if (!isFolder(entry)) {
    const blob = await new Promise<File>((resolve, reject) =>
      (entry as FileSystemFileEntry).file(resolve, reject),
    );
    return [{ name: entry.fullPath.slice(1), blob }];
  }
  const reader = entry.createReader();
  const files: ChosenFile[] = [];
  // Each call gives only the next hundred entries or so.
  for (;;) {
    const entries = await new Promise<FileSystemEntry[]>((resolve, reject) =>
      reader.readEntries(resolve, reject),
    );
    if (entries.length === 0) return files;
    files.push(...(await Promise.all(entries.map(filesUnder))).flat());
  }
}

/** Chromium does not let a page that was opened from a file read a dropped folder. */
function refuseFolder(): never {
  throw new InputError(
    "unreadable_file",
    "This browser could not read the dropped folder. Use “Choose a folder” instead.",
  );
}

export async function droppedFiles({ items }: DataTransfer): Promise<ChosenFile[]> {
  const found = [...items].map(async (item) => {
    const [entry, blob] = [item.webkitGetAsEntry(), item.getAsFile()];
    if (isFolder(entry)) return wantedAmong(await filesUnder(entry).catch(refuseFolder));
    return blob ? [{ name: blob.name, blob }] : [];
  });
  return (await Promise.all(found)).flat();
}
