// Words into elements. The page is changed in place, so that a reader's click, selection and focus outlast a reading.

const byId = (id) => document.getElementById(id);

/** Spells out the characters that would break a line or turn the text around them round. */
const visible = (text) =>
  text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);

/** Strings stay text, and `false`, `null` and `undefined` are left out. */
const toNodes = (children) =>
  children.flat(2).filter((child) => child || child === 0)
    .map((child) => (child instanceof Node ? child : new Text(visible(String(child)))));

/** `element("td.dim", "text")` */
function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  if (classes.length) made.classList.add(...classes);
  made.append(...toNodes(children));
  return made;
}

function having(target, attributes) {
  Object.entries(attributes).forEach(([name, value]) => target.setAttribute(name, visible(String(value))));
  return target;
}

const titled = (target, title) => having(target, { title });
/** For an item of a list, whose place may change. */
const keyed = (target, key) => having(target, { "data-key": key });

function styled(target, style) {
  Object.assign(target.style, style);
  return target;
}

/** Gives an element these children, and keeps those of its own that it can. */
function fill(parent, ...children) {
  const kindOf = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;
  const [spare, wanted] = [Map.groupBy(parent.childNodes, kindOf), toNodes(children)];
  const kept = wanted.map((node) => spare.get(kindOf(node))?.shift());
  [...spare.values()].flat().forEach((node) => node.remove());
  let next = parent.firstChild;
  wanted.forEach((node, at) => {
    const shown = kept[at] ? update(kept[at], node) : node;
    if (shown === next) next = next.nextSibling;
    else parent.insertBefore(shown, next);
  });
  return parent;
}

function update(old, wanted) {
  if (old.isEqualNode(wanted)) return old;
  if (old instanceof Text) return updateText(old, wanted.data);
  for (const name of new Set([...old.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    // The content security policy forbids setting that one as an attribute.
    if (name === "style") old.style.cssText = wanted.style.cssText;
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  return fill(old, [...wanted.childNodes]);
}

/** Replaces only the part that differs. */
function updateText(node, text) {
  const [old, shorter] = [node.data, Math.min(node.length, text.length)];
  let [start, end] = [0, 0];
  while (start < shorter && old[start] === text[start]) start += 1;
  while (start + end < shorter && old.at(-1 - end) === text.at(-1 - end)) end += 1;
  node.replaceData(start, old.length - start - end, text.slice(start, text.length - end));
  return node;
}

const meter = (...parts) =>
  element("span.meter", parts.map(([kind, share]) => styled(element(`i.${kind}`), { width: percent(share ?? 0) })));

/** A row's first cell is its key. */
const table = (headings, rows) =>
  element("table",
    element("thead", element("tr", headings.map((text) => element("th", text)))),
    element("tbody", rows.map(([first, ...rest]) =>
      keyed(element("tr", element("th", first), rest.map((it) => element("td", it))), first))));

