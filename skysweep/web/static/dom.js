// Strings become text nodes here, so a drone's name can never become markup.
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

export const byId = (id) => document.getElementById(id);

// Keeps one view for each item, and builds it again only when the item's version changes.
export class Views {
  #held = new Map();

  constructor(build, discard = () => {}) {
    Object.assign(this, { build, discard });
  }

  update(items, versionOf) {
    const before = this.#held;
    this.#held = new Map();
    for (const item of items) {
      const version = versionOf(item);
      const old = before.get(item.id);
      if (old?.version === version) before.delete(item.id);
      this.#held.set(item.id, old?.version === version ? old : { version, view: this.build(item) });
    }
    for (const { view } of before.values()) this.discard(view);
    return [...this.#held.values()].map(({ view }) => view);
  }
}

// Moves only the nodes that are out of place, so that focus and a click in progress survive.
export function arrange(parent, nodes) {
  const wanted = new Set(nodes);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  nodes.forEach((node, index) => {
    if (parent.children[index] !== node) parent.insertBefore(node, parent.children[index] ?? null);
  });
}
