// A memory's versions, newest first, each with what it changed.

import { diff } from "../lib/diff.js";
import { h } from "../lib/dom.js";
import { counted, excerpt, KINDS, moment, TIERS } from "../lib/format.js";
import { same } from "../lib/json.js";

const AT_ONCE = 20;
const AROUND_A_CHANGE = 120; // characters
const FIELDS = {
  tier: ["Tier", (tier) => TIERS[tier]],
  kind: ["Kind", (kind) => KINDS[kind]],
  importance: ["Importance", String],
  tags: ["Tags", (tags) => tags.join(", ")],
  session: ["Session", String],
  speaker: ["Speaker", String],
  sources: ["Sources", (ids) => ids.join(", ")],
  created_at: ["Created", moment],
  expires_at: ["Expires", moment],
};

export function versionList(history) {
  const list = h("ol.versions");
  const more = h("button.quiet", { type: "button", onclick: extend });
  let left = history.length;
  function extend() {
    for (const end = Math.max(left - AT_ONCE, 0); left > end; left--) {
      list.append(version(history[left - 1], history[left - 2]));
    }
    more.textContent = `Show ${counted(Math.min(left, AT_ONCE), "earlier version")}`;
    more.hidden = !left;
  }
  extend();
  return [list, more];
}

function version(now, before) {
  const when = h("time", { datetime: now.recorded_at }, moment(now.recorded_at));
  const title = h("header", h("b", deed(now, before)), h("span", `Version ${now.version}`), when);
  if (!before) return h("li", title, h("p.stored", { dir: "auto" }, excerpt(now.text)));
  const text = now.text !== before.text && h("p.stored", { dir: "auto" }, textChange(before.text, now.text));
  return h("li", title, text, fieldChanges(before, now));
}

function deed(now, before) {
  if (!before) return "Remembered";
  if (now.superseded_by != null && before.superseded_by == null) return "Superseded";
  return now.reinforcements > before.reinforcements ? "Reinforced" : "Edited";
}

function textChange(before, now) {
  return diff(before, now).map(([change, text]) => {
    if (change !== "same") return h(change === "added" ? "ins" : "del", text);
    if (text.length <= 3 * AROUND_A_CHANGE) return text;
    return `${text.slice(0, AROUND_A_CHANGE)} … ${text.slice(-AROUND_A_CHANGE)}`;
  });
}

function fieldChanges(before, now) {
  const rows = Object.entries(FIELDS).map(([name, [label, show]]) =>
    change(label, before[name], now[name], show),
  );
  const [old, metadata] = [before, now].map((each) => new Map(Object.entries(each.metadata)));
  for (const key of new Set([...old.keys(), ...metadata.keys()])) {
    const [was, is] = [old, metadata].map((values) => JSON.stringify(values.get(key)));
    rows.push(change(`metadata.${key}`, was, is, String));
  }
  return rows;
}

function change(label, was, is, show) {
  const side = (tag, value) => value != null && show(value) && h(tag, h("bdi", excerpt(show(value))));
  return !same(was, is) && h("p.change", h("span", label), side("del", was), side("ins", is));
}
