// Strings become text nodes here, so a name or a note can never become markup.
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

export const byId = (id) => document.getElementById(id);
export const button = (label, onclick, properties = {}) =>
  element("button", { type: "button", onclick, ...properties }, label);
export const quiet = (text) => element("span", { className: "quiet" }, text);
export const warning = (text) => element("span", { className: "warning" }, text);

// The rows of a <dl>, less those with nothing to say.
export const facts = (values) =>
  Object.entries(values)
    .filter(([, value]) => value)
    .flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]);

// Writing the same text again would end a text selection, and make a screen reader repeat it.
export function write(node, text) {
  if (node.textContent !== `${text}`) node.textContent = text;
}

const versions = new WeakMap();

// Builds a node's children again only when `version` differs, so that focus and loaded pictures survive.
export function fill(node, version, build) {
  const text = JSON.stringify(version);
  if (versions.get(node) === text) return;
  versions.set(node, text);
  node.replaceChildren(...build().filter(Boolean));
}

// Keeps one view for each item's id, for as long as the item is shown.
export class Views {
  held = new Map();

  constructor(create, paint, discard = () => {}) {
    Object.assign(this, { create, paint, discard });
  }

  update(items) {
    const before = this.held;
    this.held = new Map(items.map((item) => [item.id, before.get(item.id) ?? this.create(item)]));
    for (const [id, view] of before) if (!this.held.has(id)) this.discard(view);
    for (const item of items) this.paint(this.held.get(item.id), item);
    return [...this.held.values()];
  }
}

// Moves only the nodes that are out of place, so that a click in progress survives.
export function arrange(parent, nodes) {
  const wanted = new Set(nodes);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  nodes.forEach((node, index) => {
    if (parent.children[index] !== node) parent.insertBefore(node, parent.children[index] ?? null);
  });
}
