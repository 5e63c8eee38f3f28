// Memories in the order of their creation, by day and by session.

import { h } from "../lib/dom.js";
import { clock, fullDay } from "../lib/format.js";
import { card, cardList, sessionChip } from "../parts/card.js";
import { action, heading, select } from "../parts/controls.js";
import { addButton } from "../parts/editor.js";
import { nothingHere } from "../parts/namespaces.js";
import { queryForm, whereOf } from "../parts/query.js";
import { loading } from "../parts/states.js";

const ORDERS = { "": "Newest first", oldest: "Oldest first" };

export function timelineView(page) {
  const { hidden, order, session } = page.parameters;
  const box = h("input", {
    id: "hidden",
    name: "hidden",
    type: "checkbox",
    value: 1,
    checked: Boolean(hidden),
  });
  const options = [
    select({ id: "order", name: "order", "aria-label": "Order" }, ORDERS, order),
    h("label.inline", box, "Superseded and expired too"),
  ];
  const about = session
    ? ["The session “", h("bdi", session), "”."]
    : "Everything remembered, by day and by session.";
  return [
    heading("Timeline", about, addButton(page, "plain")),
    queryForm(page, null, options),
    loading(() => days(page)),
  ];
}

async function days(page) {
  const { read, namespace, parameters } = page;
  const where = whereOf(parameters);
  const asked = {
    namespace,
    where,
    newest_first: parameters.order !== "oldest",
    include_hidden: !!parameters.hidden,
  };
  const timeline = new Timeline();
  let cursor;
  async function extend() {
    const { memories, next_cursor: next } = await read("browse", { ...asked, cursor });
    cursor = next;
    more.hidden = !next;
    return memories.map((memory) => timeline.add(memory));
  }
  const showMore = async () => (await extend())[0]?.querySelector("a").focus();
  const more = action("chevron", "Show more", showMore, "more");
  return (await extend()).length ? [timeline.element, more] : nothingHere(page, where);
}

/** Grows at its end. Neighbours from one session stand together, as a run. */
class Timeline {
  element = h("div.stack");
  #day = {};
  #run = {};

  /** Returns the memory's card. */
  add(memory) {
    const { created_at: created, session } = memory;
    const title = fullDay(created);
    if (title !== this.#day.title) {
      this.#day = { title, element: h("section.day", h("h2.label", title)) };
      this.#run = {};
      this.element.append(this.#day.element);
    }
    if (!session || session !== this.#run.session) {
      this.#run = { session, cards: cardList(session && h("header", sessionChip(memory))) };
      this.#day.element.append(
        h("div.run", h("time", { datetime: created }, clock(created)), this.#run.cards),
      );
    }
    return this.#run.cards.appendChild(card(memory, { timeline: true }));
  }
}
