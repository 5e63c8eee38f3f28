// Buttons, fields and panels.

import { h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { toast } from "./states.js";

/** Ignores presses while `act` runs, and reports its failure. */
export function action(symbol, label, act, style = "plain") {
  const button = h(`button.${style}`, { type: "button" }, icon(symbol), h("span", label));
  button.onclick = () => whileBusy(button, act).catch((error) => toast(error.message));
  return button;
}

export async function whileBusy(button, act) {
  if (button.ariaDisabled) return;
  button.ariaDisabled = "true"; // `disabled` would drop the focus
  try {
    await act();
  } finally {
    button.ariaDisabled = null;
  }
}

export function field(label, control, hint) {
  return h("label.field", h("span", label), control, hint && h("small", hint));
}

/** `labels` are by value. */
export function select(attributes, labels, chosen = "") {
  const option = ([value, label]) => h("option", { value, selected: value === chosen }, label);
  return h("select", attributes, Object.entries(labels).map(option));
}

export function heading(title, about, ...actions) {
  const words = h("div", h("h1", { tabindex: -1 }, h("bdi", title)), about && h("p", about));
  return h("header.heading", words, h("div.actions", actions));
}

export function panel(title, ...content) {
  return h("section.panel", { "aria-label": title }, h("h2", title), content);
}

/** A list of names and values, without those that have no value. */
export function facts(values) {
  const given = Object.entries(values).filter(([, value]) => value || value === 0);
  return h(
    "dl.facts",
    given.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}

/** As `facts`, for a few figures side by side. */
export function tiles(values) {
  const list = facts(values);
  list.className = "tiles";
  return list;
}

/** `tone` is "good", "warn", "bad" or "plain". */
export const badge = (tone, label) => h(`span.badge.${tone}`, label);
export const meter = (share) => h("span.meter", { "--share": share, "aria-hidden": "true" });
