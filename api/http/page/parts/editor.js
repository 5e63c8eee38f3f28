// The form that adds or edits a memory.

import { go, memoryLink, refresh } from "../lib/address.js";
import { newKey } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { KINDS, localInput, TIERS } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { parse, same } from "../lib/json.js";
import { field, select } from "./controls.js";
import { openDialog } from "./dialog.js";
import { toast } from "./states.js";

const BLANK = { text: "", tier: "long_term", kind: "episodic", importance: 0.5, tags: [], metadata: {} };

/** Each field's value from what was typed. The others are text as it stands. */
const READERS = {
  importance: Number,
  tags: readTags,
  session: (text) => text || null,
  speaker: (text) => text || null,
  expires_at: (time) => (time ? new Date(time).toISOString() : null),
  metadata: readMetadata,
};

export function addButton(page, style = "primary") {
  const add = async (fields, key) => {
    go(memoryLink(await page.write("remember", fields, key)));
    toast("Remembered.");
  };
  const onclick = () => openEditor("Add a memory", "Remember", BLANK, add);
  return !page.caller.read_only && h(`button.${style}`, { onclick }, icon("add"), "Add a memory");
}

export function edit(page, memory) {
  openEditor("Edit this memory", "Save", memory, async (fields, key) => {
    if (!Object.keys(fields).length) return;
    await page.write("update", { id: memory.id, if_version: memory.version, ...fields }, key);
    refresh();
    toast("Saved as a new version.");
  });
}

/** `store` gets only the fields that were changed, since a form rounds times and rewrites line ends. */
function openEditor(title, verb, memory, store) {
  let key = newKey(); // the same for a retry, so that a lost answer does not store it twice
  const submit = (typed) => {
    const changed = Object.entries(typed).filter(([name, text]) => text !== initial.get(name));
    const fields = changed.map(([name, text]) => [name, READERS[name] ? READERS[name](text, memory) : text]);
    return store(Object.fromEntries(fields), key);
  };
  const form = openDialog({ title, verb, content: inputs(memory), submit });
  const initial = new FormData(form);
  form.oninput = () => (key = newKey());
}

function inputs(memory) {
  const input = (name, value, more) => h("input", { name, value, autocomplete: "off", ...more });
  const metadata = Object.keys(memory.metadata).length ? JSON.stringify(memory.metadata, null, 2) : "";
  const share = { type: "number", min: 0, max: 1, step: "any", required: true };
  const expiry = memory.expires_at && localInput(memory.expires_at);
  const rarer = [
    h(
      "div.fields",
      field("Session", input("session", memory.session)),
      field("Speaker", input("speaker", memory.speaker)),
    ),
    field("Expires", input("expires_at", expiry, { type: "datetime-local" })),
    field(
      "Metadata",
      h("textarea.code", { name: "metadata", rows: 3, spellcheck: "false" }, metadata),
      "A JSON object.",
    ),
  ];
  return [
    field("Text", h("textarea", { name: "text", rows: 4, required: true, dir: "auto" }, memory.text)),
    h(
      "div.fields",
      field("Tier", select({ name: "tier" }, TIERS, memory.tier)),
      field("Kind", select({ name: "kind" }, KINDS, memory.kind)),
      field("Importance", input("importance", memory.importance, share)),
    ),
    field("Tags", input("tags", memory.tags.join(", ")), "With commas between them."),
    h("details", h("summary", "More fields", icon("chevron")), h("div.stack", rarer)),
  ];
}

/** A tag that the memory has stays whole, though it has a comma. */
function readTags(text, memory) {
  const kept = memory.tags.filter((tag) => tag.includes(",") && text.includes(tag));
  const others = kept.reduce((rest, tag) => rest.replace(tag, ""), text).split(",");
  return [...kept, ...others.map((tag) => tag.trim()).filter(Boolean)];
}

/** The keys that changed: the store merges them into the others. */
function readMetadata(text, memory) {
  let metadata;
  try {
    metadata = parse(text.trim() || "{}");
  } catch (error) {
    throw new Error(`The metadata is not JSON: ${error.message}`);
  }
  if (!text.match(/^\s*(\{|$)/))
    throw new Error('The metadata must be an object, such as {"source": "chat"}.');
  const dropped = Object.keys(memory.metadata).find((key) => !Object.hasOwn(metadata, key));
  if (dropped !== undefined) throw new Error(`An edit cannot remove the key “${dropped}”. Set it to null.`);
  return Object.fromEntries(
    Object.entries(metadata).filter(([key, value]) => !same(value, memory.metadata[key])),
  );
}
