// The frame around every view: the namespace, the links to the views, and who is signed in.

import { link } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { save, saved } from "../lib/saved.js";
import { chooseNamespace } from "./namespaces.js";

const LINKS = {
  search: "Search",
  timeline: "Timeline",
  context: "Context",
  namespace: "Namespace",
  array: "Array",
};

export function shell(page, content, signOut) {
  const { view, namespace, caller } = page;
  const main = h("main", content);
  const skip = h("button.skip", { onclick: () => main.querySelector("h1").focus() }, "Skip to content");
  const current = h("span", h("small", "Namespace"), h("bdi", namespace));
  const choosing = {
    title: "Choose a namespace",
    "aria-haspopup": "dialog",
    onclick: () => chooseNamespace(page),
  };
  const links = Object.entries(LINKS).map(([name, label]) =>
    h("a", { href: link(name, { namespace }), "aria-current": name === view && "page" }, icon(name), label),
  );
  const account = h(
    "div.account",
    h("div", h("bdi", caller.name), h("small", caller.read_only ? "May only read" : "May read and write")),
    iconButton("theme", "Switch between light and dark", switchTheme),
    iconButton("leave", "Sign out", signOut),
  );
  const side = [brand(), h("button.chooser", choosing, current, icon("chevron")), h("nav", links), account];
  return h("div.shell", skip, h("header.side", side), main);
}

export function brand() {
  return h(
    "div.brand",
    h("img", { src: "page/logo.svg", alt: "", width: 28, height: 28 }),
    h("span", "Longhold"),
  );
}

export function applyTheme() {
  document.documentElement.dataset.theme = saved("theme") ?? "";
}

/** Between the system's theme and the other one. */
function switchTheme() {
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  save("theme", saved("theme") === other ? null : other);
  applyTheme();
}

function iconButton(symbol, label, onclick) {
  return h("button.quiet", { title: label, "aria-label": label, onclick }, icon(symbol));
}
