// The address holds the whole state of a view, as in #/search?namespace=dana&q=food, so each has a link.

export function here() {
  const [, view, query] = location.hash.match(/^#\/(\w+)\??(.*)/) ?? [];
  return { view: view ?? "search", parameters: Object.fromEntries(new URLSearchParams(query)) };
}

export function link(view, parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value);
  return `#/${view}?${new URLSearchParams(given)}`;
}

export const memoryLink = ({ namespace, id }) => link("memory", { namespace, id });
export const sessionLink = ({ namespace, session }) =>
  link("timeline", { namespace, session, order: "oldest" });

export function go(address) {
  if (address === location.hash) refresh();
  else location.hash = address;
}

/** Shows the view anew, with what the store holds now. */
export function refresh() {
  dispatchEvent(new HashChangeEvent("hashchange"));
}
