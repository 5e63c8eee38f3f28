// Asks for a token. The address stays as it is, so a link still leads to its view.

import { refresh } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { save } from "../lib/saved.js";
import { field } from "../parts/controls.js";
import { brand } from "../parts/shell.js";
import { failure } from "../parts/states.js";

export function signInView(reason) {
  const shape = { pattern: "\\s*[!-~]+\\s*", title: "A token is one word of ASCII." }; // what a header can carry
  const token = h("input", {
    type: "password",
    required: true,
    autofocus: true,
    autocomplete: "off",
    ...shape,
  });
  const form = h(
    "form.panel",
    h("h1", "Sign in"),
    reason && failure(new Error(reason)),
    field("Token", token),
    h("button.primary", "Sign in"),
    h("small", "To make a token, run ", h("code", "longhold token create NAME"), " where the store is."),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    save("token", token.value.trim());
    refresh();
  };
  return h("main.entrance", brand(), form);
}
