// One memory: its text, its strength, its versions, its relatives and its copies.

import { go, link, memoryLink, refresh } from "../lib/address.js";
import { fill, h } from "../lib/dom.js";
import { counted, excerpt, KINDS, moment, number, percent, TIERS } from "../lib/format.js";
import { card, cardList, sessionChip, tagChips, whyHidden } from "../parts/card.js";
import { strengthChart } from "../parts/chart.js";
import { action, badge, facts, heading, panel } from "../parts/controls.js";
import { openDialog } from "../parts/dialog.js";
import { edit } from "../parts/editor.js";
import { empty, loading, skeleton, toast, warning } from "../parts/states.js";
import { versionList } from "../parts/versions.js";

const LONG_TEXT = 280;
const MOST_SOURCES = 1000; // that one call lists

export function memoryView(page) {
  const top = heading("Memory");
  const content = loading(async () => {
    const inspection = await inspect(page);
    if (!inspection) return missing(page);
    if (!page.caller.read_only) fill(top.querySelector(".actions"), actions(page, inspection.memory));
    return details(page, inspection);
  });
  return [top, content];
}

function inspect({ read, namespace, parameters }) {
  return read("inspect", { id: parameters.id, namespace }).catch((error) => {
    if (error.status !== 404) throw error;
  });
}

function missing({ namespace }) {
  const back = h(
    "div.actions",
    h("a.button", { href: link("timeline", { namespace }) }, "Go to the timeline"),
  );
  return empty("search", "There is no such memory", "It was forgotten, or it is in another namespace.", back);
}

function details(page, { memory, strength, strengths, supersedes, backends, address }) {
  const { id, namespace, text, sources, tags } = memory;
  const whole = h(text.length > LONG_TEXT ? "p.stored.whole.long" : "p.stored.whole", { dir: "auto" }, text);
  const history = loading(
    async () => versionList((await page.read("history", { id, namespace })).versions),
    skeleton(1),
  );
  const story = [
    h("section.panel", { "aria-label": "Text" }, whole, h("div.about", tagChips(memory, tags.length))),
    panel(
      "Strength",
      strengthNow(memory, strength),
      strengths.length > 1 && strengthChart(strengths, strength),
    ),
    supersedes.length > 0 && panel("It superseded", cardList(supersedes.map((each) => card(each)))),
    sources.length > 0 &&
      panel(
        "Sources",
        loading(() => sourceList(page, sources), skeleton(1)),
      ),
    panel("Versions", history),
  ];
  const margin = [
    panel("Details", fields(memory)),
    metadata(memory),
    panel("Copies", copies(memory, backends, address)),
  ];
  return [standing(memory), h("div.columns", h("div.stack", story), h("div.stack", margin))];
}

/** Why recall no longer returns it, if so. */
function standing(memory) {
  const { namespace, superseded_by: id } = memory;
  if (!whyHidden(memory)) return null;
  if (id === null) return warning(`This expired on ${moment(memory.expires_at)}, so recall leaves it out.`);
  const successor = id
    ? h("a", { href: memoryLink({ namespace, id }) }, "a newer memory")
    : "a memory since forgotten";
  return warning("This was superseded by ", successor, ", so recall leaves it out.");
}

function strengthNow({ reinforcements }, strength) {
  const reinforced =
    ["never reinforced", "reinforced once"][reinforcements] ?? `reinforced ${number(reinforcements)} times`;
  return h("p.muted", h("span.figure", percent(strength)), ` now, ${reinforced}`);
}

async function sourceList({ read, namespace }, sources) {
  const ids = [...new Set(sources)].slice(0, MOST_SOURCES);
  const asked = { namespace, where: { id: { $in: ids } }, include_hidden: true, limit: ids.length };
  const { memories } = await read("browse", asked);
  const gone = ids.length - memories.length;
  return [
    memories.length > 0 && cardList(memories.map((each) => card(each))),
    gone > 0 && h("p.muted", `${counted(gone, "source is", "sources are")} no longer in this namespace.`),
  ];
}

function fields(memory) {
  return facts({
    Tier: TIERS[memory.tier],
    Kind: KINDS[memory.kind],
    Importance: number(memory.importance),
    Speaker: memory.speaker && h("bdi", memory.speaker),
    Session: memory.session && sessionChip(memory),
    Created: moment(memory.created_at),
    Expires: memory.expires_at && moment(memory.expires_at),
    Id: h("code.stored", memory.id),
  });
}

function metadata({ metadata }) {
  return Object.keys(metadata).length > 0 && panel("Metadata", h("pre", JSON.stringify(metadata, null, 2)));
}

function copies({ version }, backends, address) {
  const held = (its) =>
    its === null ? badge("plain", "No copy") : badge(its === version ? "good" : "warn", `Version ${its}`);
  const place = address && h("small", `Partition ${number(address.partition)}, row ${number(address.row)}`);
  return [facts(Object.fromEntries(Object.entries(backends).map(([name, its]) => [name, held(its)]))), place];
}

function actions(page, memory) {
  const reinforce = async () => {
    await page.write("reinforce", { id: memory.id });
    refresh();
    toast("Reinforced. It will fade more slowly.");
  };
  const changes = [
    action("edit", "Edit", () => edit(page, memory)),
    action("reinforce", "Reinforce", reinforce),
  ];
  return [
    !whyHidden(memory) && changes,
    action("forget", "Forget", () => askToForget(page, memory), "danger"),
  ];
}

function askToForget({ write, namespace }, { id, text }) {
  const content = [
    h("blockquote.stored", { dir: "auto" }, excerpt(text, 240)),
    h("p.muted", "Its versions, and every memory derived from it, are erased too. This cannot be undone."),
  ];
  const submit = async () => {
    await write("forget", { id });
    go(link("timeline", { namespace }));
    toast("Forgotten.");
  };
  openDialog({ title: "Forget this memory?", content, verb: "Forget", dangerous: true, submit });
}
