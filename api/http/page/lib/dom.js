// Builds elements. A string child is always a text node, so stored text never becomes markup.

/** As in h("a.button.quiet", {href, onclick}, "Open"). The attributes may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return build(element, rest);
}

/** As `h`, for a shape. */
export function svg(tag, ...rest) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), rest);
}

/** Replaces an element's children. Lists are flattened, and what is null, false or "" is left out. */
export function fill(element, ...children) {
  const kept = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child || child === 0) kept.append(child);
  element.replaceChildren(kept);
  return element;
}

function build(element, rest) {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--"))
      element.style.setProperty(name, value); // the policy forbids style=""
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, rest);
}
