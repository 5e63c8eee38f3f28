// The store's backends, partitions and warnings, kept up to date while they are in sight.

import { fill, h } from "../lib/dom.js";
import { counted, number } from "../lib/format.js";
import { badge, facts, heading, meter, panel, tiles } from "../parts/controls.js";
import { empty, failure, skeleton, warning } from "../parts/states.js";

const PAUSE_MS = 2000;
const MOST_PARTITIONS = 120;

export function arrayView({ read, signal }) {
  const [light, problem, content] = [
    h("span.live", { role: "status" }),
    h("div.loaded"),
    h("div.loaded", skeleton()),
  ];
  async function update() {
    try {
      const status = await read("status");
      change(light, status.healthy ? badge("good", "Healthy") : badge("bad", "Needs attention"));
      change(problem, null);
      change(content, status.store ? report(status) : withheld());
    } catch (error) {
      change(light, badge("bad", "No answer"));
      change(problem, failure(error));
      content.querySelector(".skeleton")?.remove();
    }
    content.classList.toggle("stale", problem.hasChildNodes());
  }
  (async () => {
    while (!signal.aborted) {
      if (!document.hidden) await update();
      await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    }
  })();
  return [heading("Array", "Every copy of the store, live.", light), problem, content];
}

/** Leaves what is the same in place, so that a selection survives and a screen reader stays quiet. */
function change(element, content) {
  const next = fill(element.cloneNode(), content);
  if (!next.isEqualNode(element)) fill(element, [...next.childNodes]);
}

function withheld() {
  return empty(
    "array",
    "This token sees only its own namespaces",
    "The backends and partitions need one for the whole store.",
  );
}

function report({ embedder, store }) {
  const backends = Object.entries(store.backends);
  const healthy = backends.filter(([, backend]) => backend.healthy).length;
  const tasks = Object.entries(store.tasks).filter(([, task]) => task.failures);
  const more = {
    Embedder: embedder ?? "None",
    Actors: number(store.actors.length),
    Writes: store.converging ? "To every backend" : "By the routing rules",
  };
  return [
    store.warnings.map((text) => warning(text)),
    tasks.map(([name, task]) => failure(new Error(`${name}: ${task.last_error}`))),
    tiles({
      "Healthy backends": `${healthy} of ${backends.length}`,
      Events: number(store.events),
      Conflicts: number(store.conflicts),
      "Forgotten, not yet erased": number(store.unerased),
    }),
    h("h2.label", "Backends"),
    h(
      "div.backends",
      backends.map(([name, backend]) => backendPanel(name, backend, store.events)),
    ),
    h("div.halves", panel("Partitions", partitionList(store.partitions)), panel("Store", facts(more))),
  ];
}

function backendPanel(name, { url, healthy, lag, complete, error }, events) {
  return h(
    "section.panel",
    { "aria-label": name },
    h(
      "div",
      h("header", h("h3", name), healthy ? badge("good", "Healthy") : badge("bad", "Down")),
      h("code", url),
    ),
    meter(events ? 1 - lag / events : 1),
    facts({ Lag: lag ? counted(lag, "event") : "None", Holds: complete ? "Everything" : "A part" }),
    error && h("p.notice.bad", error),
  );
}

function partitionList(partitions) {
  const items = partitions.map(({ rows, frozen, open }, at) => {
    const state = frozen ? `Frozen, ${open ? "open" : "closed"}` : "Active";
    const about = [h("b", `Partition ${at}`), counted(rows, "row"), h("small", state)];
    return h(frozen ? "li" : "li.active", about);
  });
  const earlier = items.length - MOST_PARTITIONS;
  return [
    earlier > 0 && h("small", `After ${number(earlier)} earlier ones:`),
    h("ol.partitions", items.slice(-MOST_PARTITIONS)),
  ];
}
