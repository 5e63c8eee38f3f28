// The block that `context` would put in a prompt.

import { h } from "../lib/dom.js";
import { memories as countedMemories, ZONE } from "../lib/format.js";
import { card, cardList } from "../parts/card.js";
import { action, heading } from "../parts/controls.js";
import { queryForm, questionBox, whereOf } from "../parts/query.js";
import { empty, loading, toast } from "../parts/states.js";

const TOKENS = 2000;

export function contextView(page) {
  const { q: query, tokens = TOKENS } = page.parameters;
  const budget = h("input", { id: "tokens", name: "tokens", type: "number", min: 1, value: tokens });
  return [
    heading("Context", "The block that the agent would get in its prompt."),
    queryForm(
      page,
      questionBox(query, "Message", "The user's message, if any", "Build"),
      h("label.inline", "Tokens at most", budget),
    ),
    loading(() => block(page, query?.trim() || undefined, Number(tokens))),
  ];
}

async function block({ read, namespace, parameters }, query, tokens) {
  const asked = { query, namespace, max_tokens: tokens, where: whereOf(parameters), timezone: ZONE };
  const { text, memories } = await read("context", asked);
  if (!text)
    return empty(
      "context",
      "The block would be empty",
      "No memory bears on this, or none fits in so few tokens.",
    );
  const shown = h("pre.block", text);
  return [
    h(
      "section.panel",
      h(
        "div.spread",
        h("h2", "The block"),
        action("copy", "Copy", () => copy(shown)),
      ),
      shown,
    ),
    h("h2.label", `Made from ${countedMemories(memories.length)}`),
    cardList(memories.map((memory) => card(memory))),
  ];
}

async function copy(element) {
  if (!navigator.clipboard) return getSelection().selectAllChildren(element); // it needs HTTPS or loopback
  await navigator.clipboard.writeText(element.textContent);
  toast("Copied.");
}
