// A modal form. It stays open, with what was typed, until its action has worked.

import { fill, h } from "../lib/dom.js";
import { whileBusy } from "./controls.js";
import { failure } from "./states.js";

/** `submit` is given the form's values by name. */
export function openDialog({ title, content, verb, dangerous = false, submit }) {
  const problem = h("div");
  const confirm = h(dangerous ? "button.destroy" : "button.primary", verb);
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const form = h("form", h("h2", title), content, problem, h("div.actions", cancel, confirm));
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, form);

  form.onsubmit = (event) => {
    event.preventDefault();
    whileBusy(confirm, async () => {
      await submit(Object.fromEntries(new FormData(form)));
      dialog.close();
    }).catch((error) => fill(problem, failure(error)).scrollIntoView({ block: "nearest" }));
  };
  document.body.append(dialog);
  dialog.showModal();
  return form;
}
