// Updates a page in place from a fresh copy of it.

/** @param {Node} node */
const keyOf = (node) => `${node.nodeName}#${node instanceof Element ? node.id : ""}`;

/** @param {Node} node */
const isCard = (node) => node instanceof Element && node.matches(".ask");

/**
 * Makes a node like a fresh one in place, so that focus, typing and unfolded calls survive.
 * The cards in it stay as they are, and what is new at its end goes after them.
 * @param {Node} node
 * @param {Node} fresh
 */
export function morph(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (!(node instanceof Element && fresh instanceof Element)) {
    node.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  const children = [...node.childNodes].filter((child) => !isCard(child));
  const old = Map.groupBy(children, keyOf);
  const pairs = Array.from(fresh.childNodes, (child) => ({
    child,
    kept: old.get(keyOf(child))?.shift(),
  }));
  for (const gone of [...old.values()].flat()) gone.remove();
  let next = node.firstChild;
  for (const { child, kept } of pairs) {
    while (next && isCard(next)) next = next.nextSibling;
    if (kept === next) next = kept.nextSibling;
    else node.insertBefore(kept ?? child, next);
    if (kept) morph(kept, child);
  }
}
