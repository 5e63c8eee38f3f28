// What `recall` finds for a question. With no question, the latest memories.

import { link } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { counted, ZONE } from "../lib/format.js";
import { card, cardList } from "../parts/card.js";
import { heading } from "../parts/controls.js";
import { addButton } from "../parts/editor.js";
import { nothingHere } from "../parts/namespaces.js";
import { queryForm, questionBox, whereOf } from "../parts/query.js";
import { hitCard } from "../parts/ranking.js";
import { empty, loading } from "../parts/states.js";

const LATEST = 8;
const HITS = 10;
const MORE_HITS = 50;

export function searchView(page) {
  const query = page.parameters.q?.trim();
  const box = questionBox(query, "Search", "Ask as the agent would", "Search");
  box.querySelector("input").autofocus = matchMedia("(pointer: fine)").matches; // else a keyboard covers the list
  return [
    heading("Search", "What the agent would recall, and why.", addButton(page, "plain")),
    queryForm(page, box),
    loading(() => (query ? results(page, query) : latest(page))),
  ];
}

async function results({ read, namespace, parameters }, query) {
  const k = parameters.more ? MORE_HITS : HITS;
  const { hits } = await read("recall", { query, namespace, k, where: whereOf(parameters), timezone: ZONE });
  if (!hits.length)
    return empty("search", "Nothing found", "Try other words, fewer filters or another namespace.");
  const more = h(
    "a.button.more",
    { href: link("search", { ...parameters, more: 1 }) },
    `Show the best ${MORE_HITS}`,
  );
  return [
    h("h2.label", { role: "status" }, `${counted(hits.length, "result")}, best first`),
    cardList(hits.map((hit) => hitCard(hit, query, hits[0].score))),
    hits.length === HITS && k === HITS && more,
  ];
}

async function latest(page) {
  const { read, namespace, parameters } = page;
  const where = whereOf(parameters);
  const { memories, next_cursor: more } = await read("browse", {
    namespace,
    where,
    limit: LATEST,
    newest_first: true,
  });
  if (!memories.length) return nothingHere(page, where);
  return [
    h("h2.label", "Latest"),
    cardList(memories.map((memory) => card(memory))),
    more && h("a.button.more", { href: link("timeline", parameters) }, "See the whole timeline"),
  ];
}
