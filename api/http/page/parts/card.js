// One memory in a list.

import { link, memoryLink, sessionLink } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { day, excerpt, moment, TIERS } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { badge } from "./controls.js";

const MOST_TAGS = 6;

/** `text` stands for the memory's own. On a `timeline`, the time and the session are shown around it. */
export function card(memory, { text = excerpt(memory.text), footer, timeline = false } = {}) {
  const { speaker, created_at: created, session, tier, tags } = memory;
  const hidden = whyHidden(memory);
  const about = [
    hidden && badge("warn", hidden),
    tier !== "long_term" && badge(tier === "identity_core" ? "good" : "plain", TIERS[tier]),
    speaker && h("bdi.speaker", speaker),
    !timeline && h("time", { datetime: created, title: moment(created) }, day(created)),
    !timeline && session && sessionChip(memory),
    tagChips(memory, MOST_TAGS),
    tags.length > MOST_TAGS && h("span", `+${tags.length - MOST_TAGS}`),
  ];
  const opener = h("a.stored.opener", { href: memoryLink(memory), dir: "auto" }, text);
  return h(hidden ? "article.card.retired" : "article.card", opener, h("div.about", about), footer);
}

export const cardList = (cards) => h("div.cards", cards);

export function whyHidden({ superseded_by: successor, expires_at: end }) {
  if (successor != null) return "Superseded";
  return end && new Date(end) <= Date.now() ? "Expired" : null;
}

export function sessionChip(memory) {
  return h("a.chip", { href: sessionLink(memory) }, icon("session"), h("bdi", memory.session));
}

export function tagChips({ namespace, tags }, most) {
  const chip = (tag) => h("a.chip.tag", { href: link("timeline", { namespace, tag }) }, h("bdi", tag));
  return tags.slice(0, most).map(chip);
}
