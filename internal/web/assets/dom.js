// The page is described anew for each update, and only the differences reach the document.
// So focus, scrolling, selected text and open details stay. A string only ever becomes text or an attribute's value.

const svg = "http://www.w3.org/2000/svg";

// h describes an element as "tag.class". The attribute key tells it from its siblings, and style is an object.
export function h(what, attributes, ...children) {
  const [tag, ...classes] = what.split(".");
  const { key, style, ...rest } = attributes ?? {};
  if (classes.length > 0) rest.class = [...classes, rest.class ?? ""].join(" ").trim();
  return { tag, key, style, attributes: rest, children };
}

// Control characters, and those that reorder text, could make it say something else.
const plain = (text) => String(text).replace(/[^\P{C}\n\t]/gu, "\uFFFD");

// drawn holds what each element was last made from.
const drawn = new WeakMap();

// draw makes an element's children match a description. A child that is false, null or undefined only keeps its place.
export function draw(parent, ...children) {
  const focused = document.activeElement;
  const fallback = focused?.parentElement?.closest("[tabindex='-1']");
  patch(parent, children);
  if (focused && focused !== document.activeElement) (focused.isConnected ? focused : fallback)?.focus({ preventScroll: true });
}

function patch(parent, children) {
  const old = new Map([...parent.childNodes].map((node) => [drawn.get(node)?.id, node]));
  const nodes = [];
  const add = (child, place) => {
    if (Array.isArray(child)) return child.forEach((each, i) => add(each, each?.key === undefined ? `${place}.${i}` : place));
    if (child === false || child === null || child === undefined || child === "") return;
    const id = `${place}/${child.tag}/${child.key}`;
    nodes.push(update(old.get(id) ?? create(parent, child), child, id));
    old.delete(id);
  };
  add(children, "");
  const kept = new Set(nodes);
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function create(parent, child) {
  if (!child.tag) return document.createTextNode("");
  return child.tag === "svg" || parent.namespaceURI === svg ? document.createElementNS(svg, child.tag) : document.createElement(child.tag);
}

function update(node, child, id) {
  const before = drawn.get(node)?.child;
  drawn.set(node, { id, child });
  if (before === child) return node;
  if (!child.tag) {
    node.data = plain(child);
    return node;
  }
  for (const name in { ...before?.attributes, ...child.attributes }) {
    const value = child.attributes[name];
    if (name.startsWith("on")) node[name] = value ?? null;
    else if (value === before?.attributes[name]) continue;
    else if (value === undefined || value === false) node.removeAttribute(name);
    else node.setAttribute(name, plain(value));
  }
  for (const name in child.style) node.style.setProperty(name, child.style[name]);
  patch(node, child.children);
  return node;
}
