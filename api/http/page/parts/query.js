// The form above a list: a question and filters. Its values live in the address.

import { go, link } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { KINDS, TIERS } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { badge, field, select } from "./controls.js";

/** The condition that each filter makes of its value. Days are the browser's. */
const CONDITIONS = {
  session: (session) => ({ session }),
  speaker: (speaker) => ({ speaker }),
  tag: (tag) => ({ tags: { $contains: tag } }),
  tier: (tier) => ({ tier }),
  kind: (kind) => ({ kind }),
  from: (day) => ({ created_at: { $gte: startOf(day) } }),
  to: (day) => ({ created_at: { $lt: startOf(day, 1) } }),
};

let filtersOpen = null; // once the user has opened or closed them

const chosen = (parameters) => Object.keys(CONDITIONS).filter((name) => parameters[name]);

/** The filter that the address asks for, if any. */
export function whereOf(parameters) {
  const conditions = chosen(parameters).map((name) => CONDITIONS[name](parameters[name]));
  return conditions.length ? { $and: conditions } : undefined;
}

function startOf(day, daysLater = 0) {
  const date = new Date(`${day}T00:00`);
  if (Number.isNaN(+date)) throw new Error(`“${day}” is not a day such as 2026-03-31.`);
  date.setDate(date.getDate() + daysLater);
  return date.toISOString();
}

/** `options` stand beside the button that opens the filters. */
export function queryForm({ view, namespace, parameters }, question, options) {
  const count = chosen(parameters).length;
  const others = Object.entries(parameters).filter(([name]) => !Object.hasOwn(CONDITIONS, name));
  const clear = count > 0 && h("a.button.quiet", { href: link(view, Object.fromEntries(others)) }, "Clear");
  const apply = h("div.actions", h("button", { id: "apply" }, "Apply"), clear);
  const open = filtersOpen ?? (count > 0 && matchMedia("(min-width: 761px)").matches); // they fill a phone
  const filters = h("div.filters", { hidden: !open }, filterFields(parameters), apply);
  const toggle = h("button.quiet", { type: "button", "aria-expanded": `${open}` });
  toggle.append(icon("filter"), "Filters", count ? badge("good", count) : "");
  toggle.onclick = () => {
    filtersOpen = !filters.toggleAttribute("hidden");
    toggle.ariaExpanded = `${filtersOpen}`;
  };

  const form = h("form.query", { role: "search" }, question, h("div.options", toggle, options), filters);
  form.onsubmit = (event) => {
    event.preventDefault();
    go(link(view, { namespace, ...Object.fromEntries(new FormData(form)) }));
  };
  form.onchange = ({ target }) => target.matches("select, [type=checkbox]") && form.requestSubmit();
  return form;
}

export function questionBox(value, label, placeholder, verb) {
  const attributes = { id: "q", name: "q", type: "search", autocomplete: "off", dir: "auto" };
  const input = h("input", { ...attributes, value, placeholder, "aria-label": label });
  return h("div.question", icon("search"), input, h("button.primary", { id: "ask" }, verb));
}

function filterFields(parameters) {
  const input = (name, type = "text") => h("input", { id: name, name, type, value: parameters[name] });
  const choice = (name, labels) => select({ id: name, name }, { "": "Any", ...labels }, parameters[name]);
  return [
    field("Session", input("session")),
    field("Speaker", input("speaker")),
    field("Tag", input("tag")),
    field("Tier", choice("tier", TIERS)),
    field("Kind", choice("kind", KINDS)),
    field("From", input("from", "date")),
    field("To", input("to", "date")),
  ];
}
