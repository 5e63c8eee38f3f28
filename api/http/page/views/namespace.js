// A whole namespace: its size, its export and its erasure.

import { refresh } from "../lib/address.js";
import { send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { memories, number } from "../lib/format.js";
import { action, field, heading, panel, select, tiles } from "../parts/controls.js";
import { openDialog } from "../parts/dialog.js";
import { loading, skeleton, toast } from "../parts/states.js";

const FORMATS = { jsonl: "JSON Lines", parquet: "Parquet" };

export function namespaceView(page) {
  const format = select({ "aria-label": "Format" }, FORMATS);
  const exporting = h(
    "div.actions",
    format,
    action("download", "Export", () => download(page, format.value)),
  );
  const erasing = action("forget", "Erase…", () => askToErase(page), "danger");
  const offer = (title, about, control) => panel(title, h("div.spread", h("p", about), control));
  return [
    heading(page.namespace, "This namespace as a whole."),
    loading(() => size(page), skeleton(1)),
    offer("Export", "Every version of every memory, in a file that longhold import reads back.", exporting),
    !page.caller.read_only &&
      offer("Erase", "Forgets every memory here, with its history, in every copy.", erasing),
  ];
}

async function size({ read, namespace }) {
  const counts = [false, true].map((hidden) => read("count", { namespace, include_hidden: hidden }));
  const [visible, total] = (await Promise.all(counts)).map(({ count }) => count);
  return tiles({ Memories: number(visible), "Superseded or expired": number(Math.max(total - visible, 0)) });
}

async function download({ namespace }, format) {
  const response = await send("export_file", { namespace, format });
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: `${namespace}.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000); // the browser reads it after the click
}

function askToErase({ write, namespace }) {
  const content = [
    h("p", "Every memory in “", h("b.stored", namespace), "” will be forgotten. This cannot be undone."),
    field("Type its name to confirm", h("input", { name: "name", autofocus: true, autocomplete: "off" })),
  ];
  const submit = async ({ name }) => {
    if (name !== namespace.replace(/[\r\n]/g, ""))
      throw new Error("That is not its name. Nothing was erased.");
    const { forgotten } = await write("forget_all");
    refresh();
    toast(`Forgot ${memories(forgotten)}.`);
  };
  openDialog({ title: "Erase this namespace?", content, verb: "Erase", dangerous: true, submit });
}
