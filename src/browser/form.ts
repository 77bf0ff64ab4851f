// The form's fields and its lists of chosen files.
import { counted, printable } from "../core/base/display.js";
import { sameBytes } from "../core/base/encoding.js";
import { naming } from "../core/base/errors.js";
import { FIELD_IDS, type FieldId, HELD_OPTIONS } from "../render/html/verifier-fields.js";
import { afterChoosing } from "./check.js";
import { type ChosenFile, droppedFiles, readStart, readText, takeFiles } from "./files.js";
import type { FormContent } from "./trust.js";

export function element<T extends HTMLElement>(id: string, ...types: (new () => T)[]): T {
  const found = document.getElementById(id);
  for (const type of types) if (found instanceof type) return found;
  throw new Error(`The page has no ${id}.`);
}

export function create<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
  ...children: Node[]
): HTMLElementTagNameMap[Tag] {
  const created = Object.assign(document.createElement(tag), properties);
  created.append(...children);
  return created;
}

/** Past this, a list shows only its length. */
const MAX_FILES_LISTED = 4;

const textField = (id: FieldId) =>
  element<HTMLInputElement | HTMLTextAreaElement>(id, HTMLInputElement, HTMLTextAreaElement);

/** Chosen files, each shown with a button that removes it. */
class ChosenList {
  files: readonly ChosenFile[] = [];

  constructor(
    private readonly id: string,
    private readonly onRemove: () => void,
    private readonly options: { maxListed?: number; fieldFor?(file: ChosenFile): Node } = {},
  ) {}

  set(files: readonly ChosenFile[]): void {
    this.files = files;
    const { maxListed = files.length, fieldFor } = this.options;
    const items =
      files.length > maxListed
        ? [this.#item(counted(files.length, "file"), [])]
        : files.map((file) =>
            this.#item(
              printable(file.name),
              files.filter((other) => other !== file),
              fieldFor?.(file),
            ),
          );
    element(`${this.id}-chosen`, HTMLElement).replaceChildren(...items);
  }

  /** Two parties' files often share a name, so a file replaces another only if it is the same one on disk. */
  async add(fresh: ChosenFile[]): Promise<void> {
    const isSameFile = (old: ChosenFile, file: ChosenFile) =>
      old.name === file.name &&
      Promise.all([readStart(old), readStart(file)]).then(
        ([before, now]) => sameBytes(before, now),
        () => true,
      );
    const isReplaced = await Promise.all(
      this.files.map(async (old) =>
        (await Promise.all(fresh.map((file) => isSameFile(old, file)))).includes(true),
      ),
    );
    this.set([...this.files.filter((_, i) => !isReplaced[i]), ...fresh]);
  }

  #item(name: string, remaining: ChosenFile[], field?: Node): HTMLLIElement {
    const onclick = () => {
      this.set(remaining);
      this.onRemove();
    };
    const remove = create("button", {
      type: "button",
      className: "link",
      textContent: "Remove",
      ariaLabel: `Remove ${name}`,
      onclick,
    });
    return create("li", {}, create("bdi", { textContent: name }), remove, ...(field ? [field] : []));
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
  readonly #toCheck = new ChosenList("files", () => this.listener.ready(false), {
    maxListed: MAX_FILES_LISTED,
  });
  readonly #origins = new WeakMap<ChosenFile, HTMLInputElement>();
  readonly #keys = new ChosenList("key-files", () => this.listener.ready(false), {
    fieldFor: (file) => this.#originField(file),
  });
  readonly #held = HELD_OPTIONS.map((id) => ({
    id,
    list: new ChosenList(id, () => this.listener.ready(false)),
  }));
  /** Choices are taken in the order in which they were made, although reading them takes time. */
  #choosing = Promise.resolve();

  constructor(private readonly listener: FormListener) {
    const form = element("form", HTMLFormElement);
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#inTurn(async () => {}, true);
    });
    form.addEventListener("input", ({ target }) => {
      if (target === textField("text")) this.#toCheck.set([]);
      listener.edited();
    });
    form.addEventListener("reset", () => {
      for (const list of [this.#toCheck, this.#keys, ...this.#held.map((each) => each.list)]) list.set([]);
      listener.cleared();
    });

    for (const id of ["files", "folder"]) this.#onPick(id, (files) => this.#chooseToCheck(files), true);
    for (const id of ["policy", "blocks"] as const)
      this.#onPick(`${id}-file`, ([file]) => this.#load(id, file));
    this.#onPick("key-files", (files) => this.#keys.add(files));
    for (const { id, list } of this.#held) this.#onPick(id, (files) => list.add(files));

    document.addEventListener("dragover", (event) => event.preventDefault());
    document.addEventListener("drop", (event) => {
      const { target, dataTransfer } = event;
      // A file dropped on one of the pickers is that picker's.
      if (
        !dataTransfer?.files.length ||
        (target instanceof HTMLInputElement && target.type === "file" && !target.closest(".drop"))
      )
        return;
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
      keyFiles: this.#keys.files.map((file) => ({ ...file, origin: this.#originField(file).value.trim() })),
      heldFiles: this.#held.flatMap(({ id, list }) => list.files.map((file) => ({ ...file, option: id }))),
    };
  }

  #inTurn(change: () => Promise<void>, isAsked: boolean): void {
    this.#choosing = this.#choosing
      .then(change)
      .then(() => this.listener.ready(isAsked), this.listener.failed);
  }

  #onPick(id: string, use: (files: ChosenFile[]) => Promise<void>, isAsked = false): void {
    const picker = element(id, HTMLInputElement);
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

  #originField(file: ChosenFile): HTMLInputElement {
    const field =
      this.#origins.get(file) ??
      create("input", {
        className: "mono",
        placeholder: "Its origin, unless it is a key set",
        ariaLabel: `Where ${printable(file.name)} came from`,
        autocapitalize: "off",
        spellcheck: false,
      });
    this.#origins.set(file, field);
    return field;
  }
}
