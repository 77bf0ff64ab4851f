// The form's fields and its lists of chosen files.
import { counted, printable } from "../core/base/display.js";
import { sameBytes } from "../core/base/encoding.js";
import { naming } from "../core/base/errors.js";
import { FIELD_IDS, type FieldId, HELD_OPTIONS } from "../render/html/verifier-fields.js";
import { afterChoosing } from "./check.js";
import { type ChosenFile, droppedFiles, readStart, readText, takeFiles } from "./files.js";
import type { FormContent } from "./trust.js";

export function element<T extends HTMLElement>(id: string): T {
  const found = document.querySelector<T>(`#${id}`);
  if (!found) throw new Error(`The page has no ${id}.`);
  return found;
}

export const create = <Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> = {},
): HTMLElementTagNameMap[Tag] => Object.assign(document.createElement(tag), properties);

/** Past this, the list of files to check shows only its length. */
const MAX_FILES_LISTED = 4;

const textField = element<HTMLInputElement | HTMLTextAreaElement>;

interface ListedFile extends ChosenFile {
  /** For a file of keys: where the user says that it came from. */
  originField?: HTMLInputElement;
}

const withOriginField = (file: ChosenFile): ListedFile => ({
  ...file,
  originField: create("input", {
    className: "mono",
    placeholder: "Its origin, unless it is a key set",
    ariaLabel: `Where ${printable(file.name)} came from`,
    autocapitalize: "off",
    spellcheck: false,
  }),
});

/** Two parties' files often share a name. One that can no longer be read has been changed on disk. */
const isSameFile = (old: ChosenFile, fresh: ChosenFile) =>
  old.name === fresh.name &&
  Promise.all([readStart(old), readStart(fresh)]).then(
    ([before, now]) => sameBytes(before, now),
    () => true,
  );

/** Chosen files, each shown with a button that removes it. */
class ChosenList {
  files: readonly ListedFile[] = [];

  constructor(
    readonly id: string,
    private readonly onRemove: () => void,
    private readonly maxListed = Number.POSITIVE_INFINITY,
  ) {}

  set(files: readonly ListedFile[]): void {
    this.files = files;
    const items =
      files.length > this.maxListed
        ? [this.#item(counted(files.length, "file"), [])]
        : files.map((file, i) => this.#item(printable(file.name), files.toSpliced(i, 1), file.originField));
    element(`${this.id}-chosen`).replaceChildren(...items);
  }

  /** A file that is chosen again replaces its earlier copy. */
  async add(fresh: ListedFile[]): Promise<void> {
    const kept = new Set(this.files);
    for (const old of this.files) for (const file of fresh) if (await isSameFile(old, file)) kept.delete(old);
    this.set([...kept, ...fresh]);
  }

  #item(name: string, remaining: ListedFile[], field?: Node): HTMLLIElement {
    const remove = create("button", {
      type: "button",
      className: "link",
      textContent: "Remove",
      ariaLabel: `Remove ${name}`,
      onclick: () => {
        this.set(remaining);
        this.onRemove();
      },
    });
    const item = create("li");
    item.append(create("bdi", { textContent: name }), remove, field ?? "");
    return item;
  }
}

interface FormListener {
  /** A file was chosen or removed, or Verify was pressed. `isAsked` if the user is waiting for a result. */
  ready(isAsked: boolean): void;
  /** Something was typed. */
  edited(): void;
  cleared(): void;
  failed(error: unknown): void;
}

export class VerifierForm {
  readonly #onRemove = () => this.listener.ready(false);
  readonly #toCheck = new ChosenList("files", this.#onRemove, MAX_FILES_LISTED);
  readonly #keys = new ChosenList("key-files", this.#onRemove);
  readonly #held = HELD_OPTIONS.map((id) => new ChosenList(id, this.#onRemove));
  /** Choices are taken in the order in which they were made, although reading them takes time. */
  #choosing = Promise.resolve();

  constructor(private readonly listener: FormListener) {
    const form = element("form");
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#inTurn(async () => {}, true);
    });
    form.addEventListener("input", ({ target }) => {
      if (target === textField("text")) this.#toCheck.set([]);
      listener.edited();
    });
    form.addEventListener("reset", () => {
      for (const list of [this.#toCheck, this.#keys, ...this.#held]) list.set([]);
      listener.cleared();
    });

    for (const id of ["files", "folder"]) this.#onPick(id, (files) => this.#chooseToCheck(files), true);
    for (const id of ["policy", "blocks"] as const)
      this.#onPick(`${id}-file`, ([file]) => this.#load(id, file));
    this.#onPick("key-files", (files) => this.#keys.add(files.map(withOriginField)));
    for (const list of this.#held) this.#onPick(list.id, (files) => list.add(files));

    document.addEventListener("dragover", (event) => event.preventDefault());
    document.addEventListener("drop", (event) => {
      const { target, dataTransfer } = event;
      // A file dropped on one of the pickers is that picker's.
      const isOnPicker = target instanceof Element && target.matches("[type=file]:not(.drop *)");
      if (isOnPicker || !dataTransfer?.files.length) return;
      event.preventDefault();
      listener.edited();
      const dropped = droppedFiles(dataTransfer);
      this.#inTurn(async () => this.#chooseToCheck(await dropped), true);
    });
  }

  get filesToCheck(): readonly ChosenFile[] {
    const { value } = textField("text");
    return value.trim() === "" ? this.#toCheck.files : [{ name: "the pasted text", blob: new Blob([value]) }];
  }

  get content(): FormContent {
    return {
      fields: Object.fromEntries(FIELD_IDS.map((id) => [id, textField(id).value])),
      keyFiles: this.#keys.files.map((file) => ({ ...file, origin: file.originField?.value.trim() ?? "" })),
      heldFiles: Object.fromEntries(this.#held.map(({ id, files }) => [id, files])),
    };
  }

  #inTurn(change: () => Promise<void>, isAsked: boolean): void {
    this.#choosing = this.#choosing
      .then(change)
      .then(() => this.listener.ready(isAsked), this.listener.failed);
  }

  #onPick(id: string, use: (files: ChosenFile[]) => Promise<void>, isAsked = false): void {
    const picker = element<HTMLInputElement>(id);
    picker.addEventListener("change", () => {
      const files = takeFiles(picker);
      this.#inTurn(() => use(files), isAsked);
    });
  }

  async #chooseToCheck(files: ChosenFile[]): Promise<void> {
    if (files.length === 0) throw new Error("That folder is empty.");
    textField("text").value = "";
    this.#toCheck.set(await afterChoosing(this.#toCheck.files, files));
  }

  async #load(id: FieldId, file: ChosenFile | undefined): Promise<void> {
    if (file) textField(id).value = await naming(file.name, () => readText(file));
  }
}
