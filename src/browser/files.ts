// Reading the files that the user chose. They are read anew for each check, so that no verdict is about an older copy.
import { InputError } from "../core/base/errors.js";
import { MAX_JSON_BYTES } from "../core/base/json.js";
import { looksLikeProof } from "../core/ots/codec.js";

export interface ChosenFile {
  /** With its path, if it came from a folder. */
  name: string;
  blob: Blob;
  /** A file that was only found in a folder may be passed over. One that was chosen is always checked. */
  isFromFolder?: boolean;
}

/** A file is hashed whole, in memory. */
const MAX_HASHED_BYTES = 256 * 1024 * 1024;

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

export async function readText(file: ChosenFile): Promise<string> {
  const bytes = await readStart(file);
  if (bytes.length > MAX_JSON_BYTES)
    throw new InputError("too_large", "It is too large to be the right file.");
  if (bytes.includes(0)) throw new InputError("bad_shape", "It is not UTF-8 text. Save it as UTF-8.");
  return new TextDecoder().decode(bytes);
}

export const isProof = async (file: ChosenFile): Promise<boolean> =>
  /\.ots$/i.test(file.name) || (!file.isFromFolder && readStart(file, 64).then(looksLikeProof, () => false));

const fromFolder = (files: ChosenFile[]): ChosenFile[] =>
  files
    .map((file) => ({ ...file, isFromFolder: true }))
    .sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));

/** The picker is emptied, or choosing the same file again would not count as a change. */
export function takeFiles(picker: HTMLInputElement): ChosenFile[] {
  const files = [...(picker.files ?? [])].map((blob) => ({
    name: blob.webkitRelativePath || blob.name,
    blob,
  }));
  picker.value = "";
  return picker.webkitdirectory ? fromFolder(files) : files;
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
    if (isFolder(entry)) return fromFolder(await filesUnder(entry).catch(refuseFolder));
    return blob ? [{ name: blob.name, blob }] : [];
  });
  return (await Promise.all(found)).flat();
}
