// Streamlit replaces a piece of HTML whole if any of it has changed. This changes only what
// differs, so that a drawing leaves alone an open list, typed or selected text, an opened
// "and N more", a scrolled table, and a link that is being pressed.

// Among its siblings, a node stands for the old one that has the same key.
const keyOf = (node) => {
  if (node.nodeType !== Node.ELEMENT_NODE) return node.nodeName;
  let name = node.dataset.key ?? node.getAttribute("href") ?? node.id;
  if (node.matches("option")) name = node.value;
  if (node.matches("tr")) name = node.querySelector("a")?.getAttribute("href") ?? "";
  return `${node.nodeName} ${name}`;
};

// What the server put into a box, whatever the user has made of it since.
const drawnValue = (box) => (box.querySelector("[selected]") ?? box).getAttribute("value") ?? "";

const patchChildren = (parent, wanted) => {
  const unused = new Map();
  for (const node of parent.childNodes) {
    const key = keyOf(node);
    if (!unused.has(key)) unused.set(key, []);
    unused.get(key).push(node);
  }
  const children = [...wanted.childNodes].map((node) => {
    const old = unused.get(keyOf(node))?.shift();
    return old ? patch(old, node) : node;
  });
  for (const node of [...unused.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of children) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
};

const patch = (node, wanted) => {
  if (node.isEqualNode(wanted)) return node;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.data = wanted.data;
    return node;
  }
  const hasNewValue = node.matches("[data-name]") && drawnValue(node) !== drawnValue(wanted);
  for (const name of node.getAttributeNames()) {
    if (!wanted.hasAttribute(name) && name !== "open") node.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  patchChildren(node, wanted);
  if (hasNewValue && !node.matches("input:focus")) node.value = drawnValue(node);
  return node;
};

// Streamlit has no hook for this. It sets the innerHTML, already sanitized, of a div around ours.
const plain = Object.getOwnPropertyDescriptor(Element.prototype, "innerHTML");
Object.defineProperty(HTMLDivElement.prototype, "innerHTML", {
  ...plain,
  set(html) {
    if (!this.firstElementChild?.matches(".zw")) return plain.set.call(this, html);
    const template = document.createElement("template");
    template.innerHTML = html;
    patchChildren(this, template.content);
  },
});
