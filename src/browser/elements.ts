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
