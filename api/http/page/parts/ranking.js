// A hit: the passage that matched, and the parts of its score.

import { h } from "../lib/dom.js";
import { excerpt } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { card } from "./card.js";

const MEANINGS = {
  meaning: "How near it is to the question in meaning",
  keywords: "The question's words in it",
  context: "How well the turns around it match",
  speaker: "Whether the one asked about said it",
  date: "Whether it is from the time asked about",
  fit: "Whether it is the kind of answer asked for",
  repeat: "It repeats another result, or the question",
  strength: "Its importance, less fading",
};
const COMMON = /^(the|and|for|are|was|can|did|does|has|have|not|you|she|her|his|that|with|how|wh(at|en|ere|o|y))$/;
const SMALLEST = 0.005; // what would show as 0.00

/** `best` is the top score, to which every bar is scaled. */
export function hitCard(hit, query, best) {
  return card(hit.memory, { text: passage(hit, query), footer: reasons(hit, best) });
}

function passage({ memory, passage, parts }, query) {
  const [whole, part] = [memory.text.trim(), passage.trim()];
  const shown = excerpt(part, 600);
  const words = parts.keywords > 0 ? marked(shown, query) : shown;
  return [!whole.startsWith(part) && "… ", words, !whole.endsWith(part) && " …"];
}

/** Marks the question's words. It is an aid to the eye: the store matches by stems. */
function marked(text, query) {
  const pieces = (words) => words.split(/([\p{L}\p{M}\p{N}_]{3,})/u);
  const asked = new Set(pieces(query.toLowerCase()).filter((word, at) => at % 2 && !COMMON.test(word)));
  return pieces(text).map((piece) => (asked.has(piece.toLowerCase()) ? h("mark", piece) : piece));
}

function reasons({ score, parts, similarity }, best) {
  const ranked = Object.entries(parts).filter(([, value]) => Math.abs(value) >= SMALLEST);
  ranked.sort(([, one], [, other]) => other - one);
  const gains = ranked.filter(([, value]) => value > 0);
  const slices = gains.map(([name, value]) => h("i", { "data-part": name, "--size": 1000 * value }));
  const summary = h(
    "summary",
    h("span.score", h("span", { "--share": best > 0 ? Math.max(score, 0) / best : 0 }, slices)),
    h("b", score.toFixed(2)),
    h(
      "span.names",
      gains
        .slice(0, 2)
        .map(([name]) => name)
        .join(" and "),
    ),
    h("span.why", "Why", icon("chevron")),
  );
  const largest = Math.max(...ranked.map(([, value]) => Math.abs(value)));
  const table = h(
    "table",
    h(
      "tbody",
      ranked.map(([name, value]) => partRow(name, value, largest)),
    ),
  );
  const cosine = similarity != null && h("p", `Its cosine with the question is ${similarity.toFixed(2)}.`);
  return h("details.reasons", summary, table, cosine);
}

function partRow(name, value, largest) {
  const bar = h(value < 0 ? "i.loss" : "i", { "data-part": name, "--share": Math.abs(value) / largest });
  const signed = `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(2)}`;
  return h(
    "tr",
    h("th", { scope: "row" }, name),
    h("td", MEANINGS[name]),
    h("td.bar", bar),
    h("td.value", signed),
  );
}
