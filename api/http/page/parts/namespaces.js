// Choosing a namespace. Listing them counts the memories of each, so no view waits for it.

import { go, link } from "../lib/address.js";
import { fill, h } from "../lib/dom.js";
import { memories } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { field, panel } from "./controls.js";
import { openDialog } from "./dialog.js";
import { addButton } from "./editor.js";
import { empty, loading, skeleton } from "./states.js";

const TYPING_MS = 150;
const AT_ONCE = 20;

export function chooseNamespace(page) {
  const name = h("input", { name: "namespace", required: true, autocomplete: "off", autocapitalize: "off" });
  const list = h("div");
  async function matching() {
    const found = await page.read("namespaces", { prefix: name.value, limit: AT_ONCE });
    if (!found.namespaces.length) return h("p.muted", "None yet. Open a new name, and add a memory to it.");
    const more = found.next_cursor && h("small", "There are more. Type how the name begins.");
    return [choices(page, found.namespaces), more];
  }
  const update = () => fill(list, loading(matching, skeleton(2)));
  let typing;
  name.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(update, TYPING_MS);
  };
  update();
  const submit = ({ namespace }) => go(linkTo(page, namespace));
  openDialog({ title: "Choose a namespace", content: [field("Name", name), list], verb: "Open", submit });
}

/** For a list that has nothing in it. Without filters, it offers the namespaces that have something. */
export function nothingHere(page, filtered) {
  if (filtered) return empty("filter", "Nothing matches these filters", "Clear some of them to see more.");
  async function others() {
    const { namespaces, next_cursor: more } = await page.read("namespaces", { limit: AT_ONCE });
    const rest = namespaces.filter(({ name }) => name !== page.namespace);
    const all = more && h("button.quiet", { onclick: () => chooseNamespace(page) }, "Find another");
    return rest.length > 0 && panel("Other namespaces", choices(page, rest), all);
  }
  const advice = ["What an agent remembers in “", h("bdi", page.namespace), "” will appear here."];
  return [
    empty("timeline", "No memories here yet", advice, h("div.actions", addButton(page))),
    loading(others, skeleton(1)),
  ];
}

function choices(page, namespaces) {
  const onclick = ({ target }) => target.closest("dialog")?.close();
  const choice = ({ name, count }) => {
    const attributes = { href: linkTo(page, name), "aria-current": name === page.namespace && "true", onclick };
    return h("a", attributes, icon("namespace"), h("bdi", name), h("small", memories(count)));
  };
  return h("div.choices", namespaces.map(choice));
}

/** The same view, but a memory is in one namespace only. */
const linkTo = ({ view }, namespace) => link(view === "memory" ? "search" : view, { namespace });
