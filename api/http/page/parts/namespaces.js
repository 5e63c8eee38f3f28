// Choosing a namespace. Listing them reads the whole store, so no view waits for it.

import { go, link } from "../lib/address.js";
import { fill, h } from "../lib/dom.js";
import { memories } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { action, field } from "./controls.js";
import { openDialog } from "./dialog.js";
import { addButton } from "./editor.js";
import { empty, loading, skeleton } from "./states.js";

const TYPING_MS = 150;

export function chooseNamespace(page) {
  const view = page.view === "memory" ? "search" : page.view;
  const name = h("input", { name: "namespace", required: true, autocomplete: "off", autocapitalize: "off" });
  const list = h("div");
  const update = () =>
    fill(
      list,
      loading(() => choices(page, view, name.value), skeleton(2)),
    );
  let typing;
  name.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(update, TYPING_MS);
  };
  update();
  const submit = ({ namespace }) => go(link(view, { namespace }));
  openDialog({ title: "Choose a namespace", content: [field("Name", name), list], verb: "Open", submit });
}

async function choices({ read, namespace: current }, view, prefix) {
  const { namespaces, next_cursor: more } = await read("namespaces", { prefix: prefix || undefined });
  if (!namespaces.length) return h("p.muted", "None yet. Open a new name, and add a memory to it.");
  const choice = ({ name, count }) => {
    const onclick = ({ target }) => target.closest("dialog").close();
    const attributes = {
      href: link(view, { namespace: name }),
      "aria-current": name === current && "true",
      onclick,
    };
    return h("a", attributes, icon("namespace"), h("bdi", name), h("small", memories(count)));
  };
  return [
    h("div.choices", namespaces.map(choice)),
    more && h("small", "There are more. Type how the name begins."),
  ];
}

/** For a list that has nothing in it, with or without filters. */
export function nothingHere(page, filtered) {
  if (filtered) return empty("filter", "Nothing matches these filters", "Clear some of them to see more.");
  const other = action("namespace", "Choose a namespace", () => chooseNamespace(page));
  const advice = ["What an agent remembers in “", h("bdi", page.namespace), "” will appear here."];
  return empty("timeline", "No memories here yet", advice, h("div.actions", other, addButton(page, "plain")));
}
